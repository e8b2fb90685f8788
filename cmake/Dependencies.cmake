# Finds packages and installs nothing: scripts/run does that.

# With a conda environment's compiler, its headers must come before the system's, as its libraries do.
if(DEFINED ENV{CONDA_PREFIX})
  set(conda_prefix $ENV{CONDA_PREFIX})
  cmake_path(IS_PREFIX conda_prefix ${CMAKE_CXX_COMPILER} uses_conda)
  if(uses_conda)
    list(PREPEND CMAKE_PREFIX_PATH ${conda_prefix})
  endif()
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(Boost CONFIG REQUIRED)

# For the libraries whose Debian packages ship no CMake configuration.
function(kverify_find_library target header)
  string(MAKE_C_IDENTIFIER ${target} key)
  find_path(${key}_INCLUDE_DIR ${header} REQUIRED)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} SYSTEM INTERFACE ${${key}_INCLUDE_DIR})
  foreach(library IN LISTS ARGN)
    find_library(${library}_LIBRARY ${library} REQUIRED)
    target_link_libraries(${target} INTERFACE ${${library}_LIBRARY})
  endforeach()
endfunction()

kverify_find_library(dependency::gmp gmpxx.h gmpxx gmp)
kverify_find_library(dependency::z3 z3++.h z3)
kverify_find_library(dependency::nettle nettle/sha2.h nettle)
