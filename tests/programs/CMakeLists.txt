kverify_test(programs kv_cuda kv_pipeline kv_programs kv_run kv_shim fmt::fmt ${CMAKE_DL_LIBS})
add_dependencies(test_programs kverify kverify-check mock_driver)
# Emitted text becomes a library, which finds the shim in this program.
set_target_properties(test_programs PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(test_programs PRIVATE
  KVERIFY_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
  KVERIFY_SHIM_INCLUDE="${PROJECT_BINARY_DIR}/tests/cuda/shim/include"
  KVERIFY_MOCK_FOLDER="$<TARGET_FILE_DIR:mock_driver>")
