add_subdirectory(${PROJECT_SOURCE_DIR}/grammar ${PROJECT_BINARY_DIR}/grammar)
kverify_module(syntax PUBLIC kv_diagnostics PRIVATE kv_grammar fmt::fmt)
