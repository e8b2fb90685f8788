kverify_module(source PUBLIC kv_ir PRIVATE kv_rewrite fmt::fmt)
