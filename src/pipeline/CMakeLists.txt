kverify_module(pipeline
  PUBLIC kv_diagnostics kv_frontend kv_interpreter kv_prover kv_safety
  PRIVATE kv_counterexample kv_io kv_planner)
