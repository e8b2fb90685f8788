kverify_module(counterexample PUBLIC kv_interpreter kv_prover PRIVATE kv_rewrite fmt::fmt)
