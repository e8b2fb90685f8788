kverify_module(program PUBLIC kv_safety)
