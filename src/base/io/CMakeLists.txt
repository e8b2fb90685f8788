kverify_module(io PUBLIC kv_diagnostics PRIVATE Boost::boost fmt::fmt Threads::Threads)
