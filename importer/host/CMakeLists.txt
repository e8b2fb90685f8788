kverify_module(importer_host PUBLIC kv_importer_support kv_lifted PRIVATE kv_ir ${CMAKE_DL_LIBS})
