// The IR as it stands in a certificate.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "checker/ir/ir.hpp"

namespace kv::ir {

nlohmann::json to_json(const Kernel& kernel);

// Throws InvalidKernel or nlohmann::json::exception on a malformed document. The result is not validated yet.
Kernel kernel_from_json(const nlohmann::json& document);

}  // namespace kv::ir
