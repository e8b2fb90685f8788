kverify_test(solver kv_smt kv_solver)
