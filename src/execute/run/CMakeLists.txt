kverify_module(run PUBLIC kv_gpu kv_interpreter kv_diagnostics PRIVATE kv_programs fmt::fmt)
