kverify_module(tune
  PUBLIC kv_frontend kv_gpu kv_interpreter kv_run
  PRIVATE kv_batch kv_cost kv_io kv_cuda kv_pipeline kv_programs kv_syntax fmt::fmt)
