kverify_module(imported
  PUBLIC kv_diagnostics kv_frontend kv_lifted
  PRIVATE kv_io kv_rewrite kv_simplify kv_source kv_syntax fmt::fmt)
