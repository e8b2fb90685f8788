kverify_module(safety PUBLIC kv_ir kv_logic)
