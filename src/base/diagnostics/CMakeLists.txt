kverify_module(diagnostics PUBLIC kv_ir PRIVATE Boost::boost)
