kverify_module(rewrite PUBLIC kv_ir)
