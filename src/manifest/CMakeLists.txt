kverify_module(manifest PUBLIC kv_cuda_program PRIVATE dependency::crypto fmt::fmt)
