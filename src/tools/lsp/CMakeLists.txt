kverify_module(lsp
  PUBLIC kv_frontend
  PRIVATE kv_batch kv_fixes kv_io kv_pipeline fmt::fmt nlohmann_json::nlohmann_json)
