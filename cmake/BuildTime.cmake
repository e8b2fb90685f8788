# Keeps the first build short. docs/performance.md has the measurement.

# Most of a file's compile time goes into the templates that its neighbours use too, so a folder is one unit.
function(kverify_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Each level compiles faster than the one above it, so a module gets what its share of the benchmarks in bench/ pays
# for. Those that are not listed get -O1.
set(kverify_O2 kv_logic kv_solver kv_interpreter kv_cost)
set(kverify_Og kv_batch kv_counterexample kv_diagnostics kv_ensures_bounded kv_events kv_fixes kv_imported kv_io kv_pipeline
               kv_program kv_report kv_smt)
set(kverify_O0 kv_cli kv_cuda kv_importer_cli kv_importer_instances kv_explore kv_gpu kv_listing kv_lsp
               kv_programs kv_specialise kv_tune kv_contents_check)

# The levels were measured with GCC.
set(kverify_tunes_build OFF)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_BUILD_TYPE STREQUAL Release)
  set(kverify_tunes_build ON)
endif()

function(kverify_set_level target level)
  # Collecting its garbage less often saves GCC a sixth of its time.
  target_compile_options(${target} PRIVATE -${level} --param=ggc-min-heapsize=524288)
  target_link_libraries(${target} PRIVATE dependency::gmp)
  if(level STREQUAL O0)
    target_link_libraries(${target} PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
  endif()
endfunction()

# Each level has its own precompiled header, because GCC takes the level from there.
if(kverify_tunes_build)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  foreach(level O0 Og O1 O2)
    add_library(kv_headers_${level} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
    kverify_set_level(kv_headers_${level} ${level})
    target_precompile_headers(kv_headers_${level} PRIVATE
      <algorithm> <array> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory> <numeric> <optional> <set>
      <span> <sstream> <string> <unordered_map> <unordered_set> <variant> <vector> <gmpxx.h>)
  endforeach()
  target_precompile_headers(kv_headers_O0 PRIVATE <fstream> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
endif()

function(kverify_compile_at target level)
  if(kverify_tunes_build)
    kverify_set_level(${target} ${level})
    target_precompile_headers(${target} REUSE_FROM kv_headers_${level})
  endif()
endfunction()

function(kverify_choose_level target)
  set(chosen O1)
  foreach(level O0 Og O2)
    if(target IN_LIST kverify_${level})
      set(chosen ${level})
    endif()
  endforeach()
  kverify_compile_at(${target} ${chosen})
endfunction()

# The linker keeps the first copy that it sees of each template, which should be the fastest.
function(kverify_link_fastest_first program)
  if(kverify_tunes_build)
    get_property(modules GLOBAL PROPERTY KVERIFY_MODULES)
    list(FILTER modules EXCLUDE REGEX "^kv_importer_")
    list(REMOVE_ITEM modules ${kverify_O2} ${kverify_Og} ${kverify_O0})
    foreach(module IN LISTS kverify_O2 modules kverify_Og)
      target_sources(${program} PRIVATE $<TARGET_OBJECTS:${module}>)
    endforeach()
  endif()
endfunction()
