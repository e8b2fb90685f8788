kverify_module(cost PUBLIC kv_interpreter PRIVATE kv_programs kv_cuda)
