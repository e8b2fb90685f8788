kverify_module(listing PUBLIC kv_ir PRIVATE fmt::fmt)
