kverify_module(program PUBLIC kv_safety PRIVATE kv_ensures)
