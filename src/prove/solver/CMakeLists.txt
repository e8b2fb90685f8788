kverify_module(solver PUBLIC kv_logic)
