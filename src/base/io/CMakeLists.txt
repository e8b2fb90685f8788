kverify_module(io PUBLIC kv_diagnostics PRIVATE Threads::Threads)
