kverify_test(report kv_report)
