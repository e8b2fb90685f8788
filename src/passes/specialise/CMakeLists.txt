kverify_module(specialise PUBLIC kv_ir PRIVATE kv_diagnostics fmt::fmt)
