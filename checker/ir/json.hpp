// The IR as it stands in a certificate.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "checker/ir/ir.hpp"

namespace kv::ir {

nlohmann::json to_json(const Kernel& kernel);
nlohmann::json to_json(const Expr& expr);

// Both throw InvalidKernel or nlohmann::json::exception on a malformed document. Neither validates.
Kernel kernel_from_json(const nlohmann::json& document);
Expr expr_from_json(const nlohmann::json& document);

}  // namespace kv::ir
