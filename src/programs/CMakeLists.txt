kverify_module(programs PUBLIC kv_program kv_interpreter PRIVATE kv_diagnostics fmt::fmt)
