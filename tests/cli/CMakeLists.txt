kverify_test(cli kv_batch kv_pipeline kv_run nlohmann_json::nlohmann_json)
add_dependencies(test_cli kverify kverify-check)
target_compile_definitions(test_cli PRIVATE KVERIFY_HAS_LIBCLANG=$<BOOL:$<TARGET_PROPERTY:kv_cuda_import,HAS_LIBCLANG>>)
