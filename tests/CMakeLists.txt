find_package(Catch2 REQUIRED)

set(kverify_skip_code 77)

add_library(kv_test_main STATIC support/main.cpp)
target_link_libraries(kv_test_main PUBLIC Catch2::Catch2)
target_include_directories(kv_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(kv_test_main PUBLIC KVERIFY_CATCH_VERSION=${Catch2_VERSION_MAJOR}
                                        PRIVATE KVERIFY_SKIP_CODE=${kverify_skip_code})
# Tests spend their time in the product; optimising Catch2's macros only slows the build.
target_compile_options(kv_test_main PUBLIC -O0)

# kverify_add_test(NAME command...) runs in the repository's root, and finds the built programs in $KVERIFY_BUILD_DIR.
function(kverify_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT KVERIFY_BUILD_DIR=${PROJECT_BINARY_DIR}
                                          SKIP_RETURN_CODE ${kverify_skip_code})
endfunction()

# kverify_test(NAME targets...) makes test_NAME of the current folder's sources. The cases tagged [needs-TOOL] are the
# test NAME.TOOL, so that a missing tool skips only them (see support/tools.hpp). The others are the test NAME.
function(kverify_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE kv_test_main ${ARGN})
  kverify_warnings(test_${name})
  kverify_one_unit(test_${name})
  kverify_compile_at(test_${name} O0)

  set(tools)
  foreach(source IN LISTS sources)
    file(READ ${source} text)
    string(REGEX MATCHALL "needs-[a-z0-9]+\\]" tags "${text}")
    string(REGEX REPLACE "needs-|\\]" "" tags "${tags}")
    list(APPEND tools ${tags})
  endforeach()
  list(REMOVE_DUPLICATES tools)
  set(others "~[.]")
  foreach(tool IN LISTS tools)
    kverify_add_test(${name}.${tool} test_${name} "[needs-${tool}]~[.]")
    string(APPEND others "~[needs-${tool}]")
  endforeach()
  kverify_add_test(${name} test_${name} ${others})
endfunction()

# Without the importer, leaves the calling folder, whose test NAME then shows as skipped.
macro(kverify_needs_importer name)
  if(NOT TARGET kverify-import)
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: kverify-import was not built")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
    return()
  endif()
endmacro()

file(GLOB test_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS test_lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
