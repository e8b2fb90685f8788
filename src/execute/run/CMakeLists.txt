kverify_module(run PUBLIC kv_gpu kv_interpreter kv_diagnostics PRIVATE fmt::fmt)
