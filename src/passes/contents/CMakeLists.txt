kverify_module(contents_check PUBLIC kv_ir PRIVATE kv_rewrite)
