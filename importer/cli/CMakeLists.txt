kverify_module(importer_cli PUBLIC kv_lifted kv_io PRIVATE kv_importer_host kv_importer_instances kv_importer_lift
               kv_importer_prepare fmt::fmt)

add_executable(kverify-import main.cpp)
target_link_libraries(kverify-import PRIVATE kv_importer_cli)
kverify_warnings(kverify-import)
