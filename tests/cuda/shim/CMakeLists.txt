# Emitted files include CUDA's headers by name. Here those names all lead to the shim.
foreach(header cuda_runtime.h cuda_fp16.h cuda_bf16.h cuda_fp8.h mma.h cooperative_groups.h)
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/include/${header}
       CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/pipelines.hpp\"\n")
endforeach()

add_library(kv_shim OBJECT scheduler.cpp collectives.cpp mbarriers.cpp bulk_copies.cpp products.cpp)
target_link_libraries(kv_shim PRIVATE kv_ir)
target_compile_options(kv_shim PRIVATE -ffp-contract=off)
kverify_warnings(kv_shim)
