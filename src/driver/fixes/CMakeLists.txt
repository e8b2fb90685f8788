kverify_module(fixes PUBLIC kv_pipeline PRIVATE kv_counterexample kv_rewrite kv_events kv_interpreter kv_syntax fmt::fmt)
