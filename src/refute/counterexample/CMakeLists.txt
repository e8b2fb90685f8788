kverify_module(counterexample PUBLIC kv_interpreter kv_programs kv_prover PRIVATE kv_rewrite fmt::fmt)
