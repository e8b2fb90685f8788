include("${CMAKE_CURRENT_LIST_DIR}/kverifyTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/AddKernels.cmake")
