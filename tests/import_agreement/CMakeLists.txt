kverify_needs_importer(import_agreement)
kverify_test(import_agreement kv_cuda kv_pipeline kv_run kv_shim kv_source fmt::fmt ${CMAKE_DL_LIBS})
file(GLOB emitted_cases CONFIGURE_DEPENDS ../cuda/*cases.cpp)
target_sources(test_import_agreement PRIVATE ${emitted_cases})
add_dependencies(test_import_agreement kverify-import)
# The generated kernels become a library, which finds the shim in this program.
set_target_properties(test_import_agreement PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(test_import_agreement PRIVATE KVERIFY_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
