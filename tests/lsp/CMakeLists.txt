kverify_test(lsp kv_lsp nlohmann_json::nlohmann_json)
add_dependencies(test_lsp kverify)
