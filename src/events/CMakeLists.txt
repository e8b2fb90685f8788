kverify_module(events PUBLIC kv_ir PRIVATE kv_ir_text Boost::boost fmt::fmt)
