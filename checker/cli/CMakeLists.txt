add_executable(kverify-check main.cpp)
target_link_libraries(kverify-check PRIVATE kv_ensures kv_program kv_safety)
kverify_warnings(kverify-check)
