kverify_module(fixes PUBLIC kv_pipeline
  PRIVATE kv_counterexample kv_events kv_interpreter kv_io kv_rewrite kv_syntax Boost::boost fmt::fmt)
