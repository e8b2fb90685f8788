kverify_test(frontend kv_frontend kv_interpreter kv_io kv_listing fmt::fmt)
