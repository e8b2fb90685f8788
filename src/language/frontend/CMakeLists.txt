kverify_module(frontend PUBLIC kv_diagnostics kv_ir kv_syntax PRIVATE kv_io kv_rewrite kv_unroll fmt::fmt)
