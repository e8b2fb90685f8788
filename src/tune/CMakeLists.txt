kverify_module(tune
  PUBLIC kv_frontend kv_gpu kv_interpreter kv_run
  PRIVATE kv_batch kv_cost kv_io kv_ir_text kv_manifest kv_pipeline kv_programs fmt::fmt)
