# Kernels for tests: from text, from the corpus, generated and mutated.
add_library(kv_test_kernels STATIC behaviour.cpp generator.cpp idioms.cpp mutator.cpp sources.cpp)
target_include_directories(kv_test_kernels PUBLIC ..)
target_link_libraries(kv_test_kernels PUBLIC kv_interpreter fmt::fmt PRIVATE kv_frontend kv_planner)
target_compile_options(kv_test_kernels PRIVATE -O0)
kverify_warnings(kv_test_kernels)
