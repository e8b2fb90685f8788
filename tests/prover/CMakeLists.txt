kverify_test(prover kv_pipeline kv_prover kv_frontend)
