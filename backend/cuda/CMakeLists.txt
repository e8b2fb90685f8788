kverify_module(cuda PUBLIC kv_program kv_safety PRIVATE dependency::nettle fmt::fmt ${CMAKE_DL_LIBS})
