# kverify_add_kernels(target FILES file.kv... [ARCH sm_90] [SET NAME=VALUE...])
#
# At build time, proves every kernel of the files and emits NAME.cu and NAME.h for each. An unproved kernel fails the
# build. The target gets the sources and the include path; if it does not exist, it is made. See docs/ci.md.
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

# CMake must know the outputs before anything is built, kverify included. EmitKernels.cmake checks this list.
function(_kverify_kernel_names source result)
  file(READ "${source}" text)
  string(REGEX REPLACE "//[^\n]*|/\\*[^*]*\\*+([^/*][^*]*\\*+)*/" " " text " ${text}")
  string(REGEX REPLACE "[ \t\r\n;]+" " " text "${text}")
  string(REGEX MATCHALL "[^A-Za-z0-9_](kernel|program) [A-Za-z0-9_]+ ?[<(]" names "${text}")
  list(TRANSFORM names REPLACE "^.+ ([A-Za-z0-9_]+) ?[<(]$" "\\1")
  set(${result} "${names}" PARENT_SCOPE)
endfunction()

function(kverify_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ARCH" "FILES;SET")
  if(NOT arg_FILES OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: kverify_add_kernels(target FILES file.kv... [ARCH sm_90] [SET NAME=VALUE...])")
  endif()
  set(options ${arg_SET})
  list(TRANSFORM options PREPEND "--set=")
  if(arg_ARCH)
    list(APPEND options --arch=${arg_ARCH})
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels")
  set(sources "")
  set(names "")
  foreach(file IN LISTS arg_FILES)
    get_filename_component(source "${file}" ABSOLUTE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    _kverify_kernel_names("${source}" found)
    list(APPEND sources "${source}")
    list(APPEND names ${found})
  endforeach()
  if(names STREQUAL "")
    message(FATAL_ERROR "kverify_add_kernels: there is no kernel in ${arg_FILES}; it reads the kernel language, not CUDA")
  endif()
  set(outputs "")
  foreach(name IN LISTS names)
    if("${folder}/${name}.cu" IN_LIST outputs)
      message(FATAL_ERROR "kverify_add_kernels: two kernels are named ${name}, and their launchers would clash")
    endif()
    list(APPEND outputs "${folder}/${name}.cu" "${folder}/${name}.h")
  endforeach()

  # One command for all the files: kverify works on all cores, and reuses the certificates of unchanged kernels.
  list(GET names 0 first)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/EmitKernels.cmake")
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" "-DKVERIFY=$<TARGET_FILE:kverify::kverify>" "-DSOURCES=${sources}" "-DNAMES=${names}"
      "-DOPTIONS=${options}" "-DFOLDER=${folder}" -P "${script}"
    DEPENDS kverify::kverify "${script}" ${sources}
    DEPFILE "${folder}/${first}.d"
    COMMENT "Proving and emitting the kernels of ${target}"
    VERBATIM)

  if(NOT TARGET ${target} AND NOT CMAKE_CUDA_COMPILER_LOADED)
    add_custom_target(${target} ALL DEPENDS ${outputs})
    return()
  endif()
  if(NOT TARGET ${target})
    add_library(${target} STATIC)
  endif()
  get_target_property(type ${target} TYPE)
  if(type STREQUAL UTILITY)
    add_custom_target(${target}_${first} DEPENDS ${outputs})
    add_dependencies(${target} ${target}_${first})
    return()
  endif()
  target_sources(${target} PRIVATE ${outputs})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  if(CMAKE_CUDA_COMPILER_LOADED)
    target_compile_features(${target} PRIVATE cuda_std_17)
    target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}>")
  endif()
endfunction()

cmake_policy(POP)
