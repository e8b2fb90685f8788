kverify_test(smt kv_pipeline kv_smt kv_solver kv_test_kernels dependency::z3)
