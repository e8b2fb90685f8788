# Named as the real driver is, so that LD_LIBRARY_PATH can put it in that one's place.
add_library(mock_driver MODULE mock/driver.cpp)
set_target_properties(mock_driver PROPERTIES PREFIX "" OUTPUT_NAME libcuda SUFFIX .so.1)
kverify_warnings(mock_driver)
find_path(KVERIFY_CUDA_INCLUDE cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(KVERIFY_CUDA_INCLUDE)
  target_include_directories(mock_driver SYSTEM PRIVATE ${KVERIFY_CUDA_INCLUDE})
endif()

kverify_test(run kv_run kv_contents_check kv_pipeline fmt::fmt)
target_compile_definitions(test_run PRIVATE KVERIFY_MOCK_DRIVER="${CMAKE_CURRENT_BINARY_DIR}/libcuda.so.1")
add_dependencies(test_run mock_driver kverify)
