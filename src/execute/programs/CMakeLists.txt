kverify_module(programs PUBLIC kv_interpreter PRIVATE fmt::fmt)
