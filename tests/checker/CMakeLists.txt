kverify_test(checker kv_safety kv_prover kv_solver kv_frontend)
