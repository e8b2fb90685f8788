kverify_module(planner PUBLIC kv_ir kv_program PRIVATE kv_events)
