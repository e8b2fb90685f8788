kverify_module(ir PUBLIC dependency::gmp nlohmann_json::nlohmann_json)
