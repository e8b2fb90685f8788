kverify_test(corpus_verdicts kv_batch kv_io)
