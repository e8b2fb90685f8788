kverify_module(batch
  PUBLIC kv_imported kv_diagnostics kv_frontend kv_io
  PRIVATE kv_fixes kv_pipeline Boost::boost fmt::fmt nlohmann_json::nlohmann_json)
