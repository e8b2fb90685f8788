kverify_module(cuda PUBLIC kv_ir kv_safety PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
