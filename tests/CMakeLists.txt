find_package(Catch2 REQUIRED)

add_library(kv_test_main STATIC support/main.cpp)
target_link_libraries(kv_test_main PUBLIC Catch2::Catch2)
target_include_directories(kv_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(kv_test_main PUBLIC KVERIFY_CATCH_VERSION=${Catch2_VERSION_MAJOR})
# Tests spend their time in the product; optimising Catch2's macros only slows the build.
target_compile_options(kv_test_main PUBLIC -O0)

# kverify_test(NAME targets...) makes test_NAME of the current folder's sources. It runs in the repository's root,
# and finds the built programs in $KVERIFY_BUILD_DIR.
function(kverify_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE kv_test_main ${ARGN})
  kverify_warnings(test_${name})
  kverify_one_unit(test_${name})
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT KVERIFY_BUILD_DIR=${PROJECT_BINARY_DIR})
endfunction()

file(GLOB test_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS test_lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
