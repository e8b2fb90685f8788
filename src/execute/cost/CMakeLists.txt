kverify_module(cost PUBLIC kv_interpreter)
