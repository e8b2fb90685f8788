kverify_module(planner PUBLIC kv_ir PRIVATE kv_events)
