kverify_test(ir kv_frontend kv_listing kv_events kv_planner)
