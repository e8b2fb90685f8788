# `cmake --install`, the CMake package, and the Debian package of `cpack`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/kverify)
# Libraries outside the system's folders, such as those of a conda environment, must still be found.
set_target_properties(kverify kverify-check PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS kverify kverify-check EXPORT kverify)
install(EXPORT kverify NAMESPACE kverify:: FILE kverifyTargets.cmake DESTINATION ${package_folder})
if(TARGET kverify-import)
  set_target_properties(kverify-import PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  # scripts/run builds it only for those who read CUDA.
  install(TARGETS kverify-import OPTIONAL)
endif()

write_basic_package_version_file(${PROJECT_BINARY_DIR}/kverifyConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(DIRECTORY cmake/package/ DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/kverifyConfigVersion.cmake DESTINATION ${package_folder})
install(DIRECTORY docs specs examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kverify OPTIONAL)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The kverify project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Proof-carrying GPU kernel verifier and model checker")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  if(TARGET kverify-import)
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang-22, g++")
  endif()
  include(CPack)
endif()
