kverify_module(interpreter PUBLIC kv_ir PRIVATE fmt::fmt)
# A fused multiply-add would make results differ from one processor to the next.
target_compile_options(kv_interpreter PRIVATE -ffp-contract=off)
