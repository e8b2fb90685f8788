# Harnesses for libFuzzer, left out of the default build. See README.md in this folder.
if(NOT CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  return()
endif()

function(kverify_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  kverify_warnings(fuzz_${name})
endfunction()

kverify_fuzzer(npy kv_run)
kverify_fuzzer(frontend kv_frontend)
kverify_fuzzer(certificate kv_program)
