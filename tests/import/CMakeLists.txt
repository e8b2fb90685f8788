get_target_property(has_libclang kv_cuda_import HAS_LIBCLANG)
if(NOT has_libclang)
  add_test(NAME import COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: libclang 19 was not found")
  set_tests_properties(import PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
  return()
endif()

kverify_test(import kv_shim kv_pipeline fmt::fmt ${CMAKE_DL_LIBS})
# The kernels become a library, which finds the shim in this program.
set_target_properties(test_import PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(test_import PRIVATE KVERIFY_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
