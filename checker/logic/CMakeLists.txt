kverify_module(logic PUBLIC kv_ir)
