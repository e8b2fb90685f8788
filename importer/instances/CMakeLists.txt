kverify_module(importer_instances PUBLIC kv_importer_compile PRIVATE fmt::fmt)
