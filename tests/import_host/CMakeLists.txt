kverify_needs_importer(import_host)
kverify_test(import_host kv_importer_host kv_importer_compile kv_ir fmt::fmt)
