# A user's project. The tests copy it out of the tree.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES NONE)

if(KVERIFY_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(kverify GIT_REPOSITORY ${KVERIFY_REPOSITORY} GIT_TAG ${KVERIFY_COMMIT})
  FetchContent_MakeAvailable(kverify)
else()
  find_package(kverify 0.1 REQUIRED)
endif()

if(WITH_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES 80)
  enable_language(CUDA)
  add_executable(caller caller.cu)
  target_link_libraries(caller PRIVATE kernels)
endif()

kverify_add_kernels(kernels FILES scale.kv SET WIDTH=128)
if(WITH_CUDA)
  kverify_add_kernels(kernels FILES hopper.kv)
endif()
