kverify_module(ensures_prover PUBLIC kv_ensures kv_safety PRIVATE kv_prover kv_solver)
