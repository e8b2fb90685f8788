kverify_test(tutorial)
add_dependencies(test_tutorial kverify kverify-check)
