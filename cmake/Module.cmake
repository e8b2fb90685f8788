function(kverify_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC 12 raises these inside the standard library when it optimises (GCC bugs 105329 and 80635).
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-maybe-uninitialized)
    if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
      # It fires on any function that takes a temporary and returns a reference, even to a cache of its own.
      target_compile_options(${target} PRIVATE -Wno-dangling-reference)
    endif()
  endif()
  if(KVERIFY_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# kverify_module(NAME [PUBLIC targets...] [PRIVATE targets...]) makes the library kv_NAME of the current folder's
# sources, except main.cpp. Its headers are reached through an include root that holds only this folder, so including
# a module without depending on it fails to build. src/frontend is "frontend/...", checker/ir is "checker/ir/...".
function(kverify_module name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  file(RELATIVE_PATH prefix ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "^src/" "" prefix ${prefix})
  set(root ${PROJECT_BINARY_DIR}/modules/${name})
  get_filename_component(parent ${root}/${prefix} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${prefix} SYMBOLIC)

  add_library(kv_${name} STATIC ${sources})
  target_include_directories(kv_${name} PUBLIC ${root})
  if(ARGN)
    target_link_libraries(kv_${name} ${ARGN})
  endif()
  kverify_warnings(kv_${name})
endfunction()
