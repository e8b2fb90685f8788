kverify_test(ir kv_frontend kv_ir_text kv_events kv_planner)
