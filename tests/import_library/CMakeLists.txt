if(NOT TARGET kverify-import)
  add_test(NAME import_library COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: kverify-import was not built")
  set_tests_properties(import_library PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
  return()
endif()

kverify_test(import_library kv_importer_library kv_importer_support kv_pipeline kv_test_kernels fmt::fmt)
add_dependencies(test_import_library kverify-import)
