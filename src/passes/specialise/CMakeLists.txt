kverify_module(specialise PUBLIC kv_ir PRIVATE kv_diagnostics kv_rewrite fmt::fmt)
