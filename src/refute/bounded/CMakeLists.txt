kverify_module(ensures_bounded PUBLIC kv_counterexample PRIVATE fmt::fmt)
