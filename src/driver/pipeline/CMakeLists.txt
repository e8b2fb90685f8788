kverify_module(pipeline
  PUBLIC kv_imported kv_diagnostics kv_frontend kv_interpreter kv_program kv_prover kv_safety
  PRIVATE kv_counterexample kv_ensures kv_ensures_bounded kv_ensures_prover kv_io kv_planner kv_rewrite fmt::fmt)

# The library is found relative to the program, so that an installed tree can be moved.
include(GNUInstallDirs)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/library ${PROJECT_BINARY_DIR}/kverify-library SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/library DESTINATION ${CMAKE_INSTALL_DATADIR}/kverify)
file(RELATIVE_PATH installed_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/kverify/library)
set_source_files_properties(library.cpp PROPERTIES
  COMPILE_DEFINITIONS "KVERIFY_BUILT_LIBRARY=\"kverify-library\";KVERIFY_INSTALLED_LIBRARY=\"${installed_library}\"")
