kverify_test(cost kv_cost kv_test_kernels)
