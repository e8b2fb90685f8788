kverify_module(program_check PUBLIC kv_program kv_safety)
