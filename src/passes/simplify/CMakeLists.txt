kverify_module(simplify PUBLIC kv_ir PRIVATE kv_logic kv_rewrite kv_unroll)
