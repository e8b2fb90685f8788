kverify_module(importer_cli PUBLIC kv_lifted kv_io PRIVATE kv_importer_instances fmt::fmt
  kv_importer_host $<TARGET_NAME_IF_EXISTS:kv_importer_lift>)

add_executable(kverify-import main.cpp)
target_link_libraries(kverify-import PRIVATE kv_importer_cli)
kverify_warnings(kverify-import)
