kverify_test(mutation kv_pipeline)
