kverify_module(diagnostics PUBLIC kv_ir)
