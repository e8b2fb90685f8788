kverify_module(counterexample PUBLIC kv_interpreter kv_prover PRIVATE fmt::fmt)
