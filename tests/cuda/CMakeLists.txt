add_subdirectory(shim)

kverify_test(cuda kv_shim kv_run kv_pipeline kv_test_kernels fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# The emitted text becomes a library, which finds the shim in this program.
set_target_properties(test_cuda PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(test_cuda PRIVATE KVERIFY_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                                             KVERIFY_SHIM_INCLUDE="${CMAKE_CURRENT_BINARY_DIR}/shim/include")
