kverify_module(importer_support PUBLIC kv_diagnostics dependency::llvm PRIVATE kv_io kv_syntax)
