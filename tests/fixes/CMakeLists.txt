kverify_test(fixes kv_fixes kv_io kv_report)
