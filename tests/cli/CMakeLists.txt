kverify_test(cli kv_batch nlohmann_json::nlohmann_json)
add_dependencies(test_cli kverify kverify-check)
