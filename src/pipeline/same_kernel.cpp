#include "pipeline/same_kernel.hpp"

#include <nlohmann/json.hpp>

#include "checker/ir/json.hpp"

namespace kv::pipeline {

bool same_kernel(const ir::Kernel& one, const ir::Kernel& other) { return ir::to_json(one) == ir::to_json(other); }

}  // namespace kv::pipeline
