# One test for each tool that a machine may lack, so that it shows as skipped.
kverify_add_test(python ${CMAKE_CURRENT_SOURCE_DIR}/run numpy)
kverify_add_test(python.nvcc ${CMAKE_CURRENT_SOURCE_DIR}/run nvcc)
kverify_add_test(python.torch ${CMAKE_CURRENT_SOURCE_DIR}/run torch)
