kverify_test(checker kv_safety kv_prover kv_frontend)
