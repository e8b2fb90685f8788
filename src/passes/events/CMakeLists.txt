kverify_module(events PUBLIC kv_ir PRIVATE kv_listing Boost::boost fmt::fmt)
