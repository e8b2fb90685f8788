kverify_module(cuda PUBLIC kv_program kv_safety PRIVATE dependency::crypto fmt::fmt ${CMAKE_DL_LIBS})
