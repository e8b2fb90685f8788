kverify_test(frontend kv_frontend kv_ir_text kv_io)
