kverify_module(ir_text PUBLIC kv_ir PRIVATE fmt::fmt)
