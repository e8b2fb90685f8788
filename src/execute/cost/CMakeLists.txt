kverify_module(cost PUBLIC kv_interpreter PRIVATE kv_cuda)
