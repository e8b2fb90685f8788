# Keeps the first build short. docs/performance.md has the measurement.

# Most of a file's compile time goes into the templates that its neighbours use too, so a folder is one unit.
function(kverify_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# With GCC, -O1 takes two thirds of the time of -O2, -Og under a half, and -O0 under a third. So a module gets what its
# share of the benchmarks in bench/ pays for. Those that are not listed get -O1.
set(kverify_O2 kv_logic kv_solver kv_interpreter kv_cost)
set(kverify_Og kv_batch kv_counterexample kv_diagnostics kv_ensures_bounded kv_events kv_fixes kv_io kv_pipeline
               kv_program kv_report kv_smt)
set(kverify_O0 kv_cli kv_cuda kv_cuda_import kv_explore kv_gpu kv_listing kv_lsp kv_programs kv_specialise kv_tune)

# Only GCC takes one precompiled header at several levels, and the levels were measured with it.
set(kverify_tunes_build OFF)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_BUILD_TYPE STREQUAL Release)
  set(kverify_tunes_build ON)
  set(headers <algorithm> <array> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory> <numeric> <optional>
              <set> <span> <sstream> <string> <unordered_map> <unordered_set> <variant> <vector> <gmpxx.h>)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(kv_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(kv_headers PRIVATE dependency::gmp)
  target_precompile_headers(kv_headers PRIVATE ${headers})

  add_library(kv_headers_O0 OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(kv_headers_O0 PRIVATE dependency::gmp fmt::fmt nlohmann_json::nlohmann_json)
  target_compile_options(kv_headers_O0 PRIVATE -O0)
  target_precompile_headers(kv_headers_O0 PRIVATE ${headers} <fstream> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
endif()

function(kverify_unoptimised target)
  if(kverify_tunes_build)
    target_compile_options(${target} PRIVATE -O0)
    target_link_libraries(${target} PRIVATE dependency::gmp fmt::fmt nlohmann_json::nlohmann_json)
    target_precompile_headers(${target} REUSE_FROM kv_headers_O0)
  endif()
endfunction()

function(kverify_choose_level target)
  if(target IN_LIST kverify_O0)
    kverify_unoptimised(${target})
  elseif(kverify_tunes_build)
    if(target IN_LIST kverify_Og)
      target_compile_options(${target} PRIVATE -Og)
    elseif(NOT target IN_LIST kverify_O2)
      target_compile_options(${target} PRIVATE -O1)
    endif()
    target_link_libraries(${target} PRIVATE dependency::gmp)
    target_precompile_headers(${target} REUSE_FROM kv_headers)
  endif()
endfunction()

# The linker keeps the first copy that it sees of each template, which should be the fastest.
function(kverify_link_fastest_first program)
  if(kverify_tunes_build)
    get_property(modules GLOBAL PROPERTY KVERIFY_MODULES)
    list(REMOVE_ITEM modules ${kverify_O2} ${kverify_Og} ${kverify_O0})
    foreach(module IN LISTS kverify_O2 modules kverify_Og)
      target_sources(${program} PRIVATE $<TARGET_OBJECTS:${module}>)
    endforeach()
  endif()
endfunction()
