cmake_minimum_required(VERSION 3.22)
project(kverify VERSION 0.2.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2) # a parent project without a build type still wants a fast tool
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

option(KVERIFY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KVERIFY_WERROR "Treat warnings as errors" OFF)

include(cmake/Dependencies.cmake)
include(cmake/BuildTime.cmake)
include(cmake/Module.cmake)

if(KVERIFY_TESTS)
  enable_testing()
endif()

# Each folder declares its own target, and names the ones that it may include.
file(GLOB module_lists CONFIGURE_DEPENDS checker/*/CMakeLists.txt backend/*/CMakeLists.txt src/*/*/CMakeLists.txt)
foreach(list IN LISTS module_lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(importer)
kverify_check_layers()
kverify_link_fastest_first(kverify)

include(cmake/Install.cmake)
include(cmake/package/AddKernels.cmake) # for projects that take this one through FetchContent

if(KVERIFY_TESTS)
  add_subdirectory(tests)
endif()
