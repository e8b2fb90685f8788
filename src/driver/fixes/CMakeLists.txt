kverify_module(fixes PUBLIC kv_pipeline PRIVATE kv_interpreter kv_syntax fmt::fmt)
