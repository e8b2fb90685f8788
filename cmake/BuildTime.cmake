# Keeps the first build short. docs/performance.md has the measurement.

# Most of a file's compile time goes into the templates that its neighbours use too, so a folder is one unit.
function(kverify_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

set(kverify_common_headers
  <algorithm> <array> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory> <numeric> <optional> <set>
  <span> <sstream> <string> <unordered_map> <unordered_set> <variant> <vector> <gmpxx.h>)

# kverify_precompiled_headers(NAME options...) makes the target NAME, whose headers kverify_share_headers() lends.
function(kverify_precompiled_headers name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE dependency::gmp)
  target_compile_options(${name} PRIVATE ${ARGN})
  target_precompile_headers(${name} PRIVATE ${kverify_common_headers})
endfunction()

# Only GCC takes one precompiled header at several levels of optimisation.
function(kverify_share_headers target headers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_precompile_headers(${target} REUSE_FROM ${headers})
    target_link_libraries(${target} PRIVATE dependency::gmp)
  endif()
endfunction()

# -O2 takes GCC half as long again as -O1, and over twice as long as -Og, so only the inner loops get it.
set(kverify_inner_loops kv_logic kv_solver kv_interpreter kv_cost)
set(kverify_outer_layers
  kv_batch kv_cli kv_cuda kv_cuda_import kv_diagnostics kv_explore kv_fixes kv_gpu kv_io kv_listing kv_lsp kv_pipeline
  kv_programs kv_report kv_specialise kv_tune)

function(kverify_optimise target)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR target IN_LIST kverify_inner_loops)
    return()
  endif()
  set(level -O1)
  if(target IN_LIST kverify_outer_layers)
    set(level -Og)
  endif()
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${level}>)
endfunction()

# The linker keeps the first copy that it sees of each template, which should be the best one.
function(kverify_link_fastest_first program)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    foreach(module IN LISTS ARGN)
      target_sources(${program} PRIVATE $<TARGET_OBJECTS:${module}>)
    endforeach()
  endif()
endfunction()
