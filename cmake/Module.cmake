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

# Most of a file's compile time goes into the templates that its neighbours use too, so a folder is one unit.
function(kverify_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# From the bottom up. A module may use those of its own layer and below, so the trusted layers rest on nothing else.
set(kverify_layers checker backend base passes language prove execute refute driver tools)

function(kverify_check_layers)
  get_property(modules GLOBAL PROPERTY KVERIFY_MODULES)
  foreach(module IN LISTS modules)
    get_target_property(layer ${module} KVERIFY_LAYER)
    get_target_property(libraries ${module} LINK_LIBRARIES)
    foreach(library IN LISTS libraries)
      if(library IN_LIST modules)
        get_target_property(other ${library} KVERIFY_LAYER)
        if(other GREATER layer)
          message(FATAL_ERROR "${module} may not use ${library}, which lies in a higher layer")
        endif()
      endif()
    endforeach()
  endforeach()
endfunction()

# kverify_module(NAME [PUBLIC targets...] [PRIVATE targets...]) makes the library kv_NAME of the current folder's
# sources, except main.cpp. Its headers are reached through an include root that holds only this folder, so including
# a module without depending on it fails to build. src/base/io is "base/io/...", checker/ir is "checker/ir/...".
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
  kverify_one_unit(kv_${name})

  string(REGEX MATCH "^[a-z]+" layer ${prefix})
  list(FIND kverify_layers ${layer} position)
  if(position LESS 0)
    message(FATAL_ERROR "${prefix} lies in none of the layers ${kverify_layers}")
  endif()
  set_target_properties(kv_${name} PROPERTIES KVERIFY_LAYER ${position})
  set_property(GLOBAL APPEND PROPERTY KVERIFY_MODULES kv_${name})
endfunction()
