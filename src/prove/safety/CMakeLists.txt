kverify_module(prover PUBLIC kv_ir kv_diagnostics PRIVATE kv_safety kv_solver dependency::z3)
