kverify_module(smt PUBLIC kv_logic kv_program PRIVATE kv_diagnostics kv_ensures dependency::z3 Boost::boost fmt::fmt)
