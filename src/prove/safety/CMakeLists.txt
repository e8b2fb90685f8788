kverify_module(prover PUBLIC kv_ir kv_diagnostics kv_events kv_safety PRIVATE kv_solver kv_smt)
