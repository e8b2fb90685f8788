kverify_module(unroll PUBLIC kv_ir PRIVATE kv_rewrite)
