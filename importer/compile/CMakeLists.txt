include(GNUInstallDirs)

kverify_module(importer_compile PUBLIC kv_io kv_importer_support kv_lifted PRIVATE fmt::fmt)

# The program finds its headers beside it in the build folder, and in the data folder once it is installed.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/headers ${PROJECT_BINARY_DIR}/import-headers SYMBOLIC)
install(DIRECTORY headers/ DESTINATION ${CMAKE_INSTALL_DATADIR}/kverify/import-headers)
file(RELATIVE_PATH installed_headers ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/kverify/import-headers)
target_compile_definitions(kv_importer_compile PRIVATE KVERIFY_INSTALLED_HEADERS="${installed_headers}"
                                                       KVERIFY_CLANG="${llvm_prefix}/bin/clang-22")
