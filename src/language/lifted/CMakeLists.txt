kverify_module(lifted PUBLIC kv_diagnostics kv_rewrite)

# Two programs understand each other if they agree on these files and on the version.
set(format_files lifted.hpp wire.hpp ${PROJECT_SOURCE_DIR}/checker/ir/ir.hpp ${PROJECT_SOURCE_DIR}/checker/ir/types.hpp
                 ${PROJECT_SOURCE_DIR}/src/base/diagnostics/diagnostic.hpp
                 ${PROJECT_SOURCE_DIR}/src/base/diagnostics/wire.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${format_files})
foreach(file IN LISTS format_files)
  file(READ ${file} text)
  string(SHA1 format "${format}${text}")
endforeach()
target_compile_definitions(kv_lifted PRIVATE KVERIFY_BUILD="${PROJECT_VERSION}-${format}")
