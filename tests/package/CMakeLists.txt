add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR})
kverify_add_test(package.nvcc ${CMAKE_CURRENT_SOURCE_DIR}/compile ${PROJECT_BINARY_DIR})
