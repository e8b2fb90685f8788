kverify_module(ir_text PUBLIC kv_ir kv_program PRIVATE fmt::fmt)
