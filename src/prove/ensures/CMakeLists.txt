kverify_module(ensures_prover PUBLIC kv_safety PRIVATE kv_ensures kv_prover kv_solver)
