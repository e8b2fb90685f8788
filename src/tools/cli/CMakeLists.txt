find_package(CLI11 REQUIRED)

kverify_module(cli PUBLIC
  kv_batch
  kv_contents_check
  kv_cost
  kv_events
  kv_explore
  kv_fixes
  kv_frontend
  kv_io
  kv_listing
  kv_lsp
  kv_cuda
  kv_pipeline
  kv_programs
  kv_report
  kv_run
  kv_smt
  kv_source
  kv_specialise
  kv_tune
  PRIVATE CLI11::CLI11 fmt::fmt)

add_executable(kverify main.cpp)
add_executable(kverify::kverify ALIAS kverify)
target_link_libraries(kverify PRIVATE kv_cli)
kverify_warnings(kverify)
