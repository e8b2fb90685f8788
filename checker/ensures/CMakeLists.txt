kverify_module(ensures PUBLIC kv_safety)
