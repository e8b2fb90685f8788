kverify_module(gpu PUBLIC kv_cuda PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
