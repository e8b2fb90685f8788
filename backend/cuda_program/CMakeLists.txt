kverify_module(cuda_program PUBLIC kv_cuda kv_program_check PRIVATE fmt::fmt)
