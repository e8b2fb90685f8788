kverify_needs_importer(import)
kverify_test(import kv_shim kv_pipeline fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_dependencies(test_import kverify kverify-import)
# The kernels become a library, which finds the shim in this program.
set_target_properties(test_import PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(test_import PRIVATE KVERIFY_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
