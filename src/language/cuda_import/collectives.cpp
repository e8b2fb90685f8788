// Barriers, shuffles and votes.
#include <bit>

#include "language/cuda_import/translator.hpp"

namespace kv::cuda_import {

bool Translator::is_collective(const std::string& meaning) {
  return meaning.starts_with("shuffle") || meaning.starts_with("sync") || meaning == "warp_sync" ||
         meaning == "ballot" || meaning == "any" || meaning == "all";
}

bool Translator::has_whole_warps() {
  Integer factor = 1;  // of the number of threads
  for (const Value& axis : launch_variable("blockDim", {}).leaves) {
    if (axis.number.is_literal()) factor *= axis.number.low;
  }
  return factor % ir::kWarpSize == 0;
}

// The named arguments that give a warp operation its team.
std::vector<std::string> Translator::team_arguments(const Scalar& width, const Scalar& mask) {
  if (width.low < 1 || width.low > ir::kWarpSize || !std::has_single_bit(width.low.get_ui())) {
    refuse("a warp operation whose width is not 1, 2, 4, 8, 16 or 32");
  }
  std::vector<std::string> named;
  if (!width.is(ir::kWarpSize)) named.push_back("width = " + width.low.get_str());
  // CUDA allows a full mask in a partial warp, where the language wants it said.
  const bool is_implied = mask.is(-1) || (mask.is(UINT32_MAX) && named.empty() && has_whole_warps());
  if (!is_implied) named.push_back("mask = " + typed(convert(mask, ir::Type::U32)));
  return named;
}

Value Translator::collective(const std::string& meaning, const std::vector<Value>& values, const CType& type) {
  std::vector<Scalar> operands;
  operands.reserve(values.size());
  for (const Value& value : values) operands.push_back(number_of(value));
  std::vector<std::string> named;
  if (!meaning.starts_with("sync")) {
    named = team_arguments(operands.at(operands.size() - 2), operands.back());
    operands.resize(operands.size() - 2);
  }
  if (type.is_void()) {
    emit((named.empty() ? meaning : apply_function(meaning, ir::Type::Bool, {}, named).code) + ";");
    return {};
  }
  const bool shuffles = meaning.starts_with("shuffle");
  if (!shuffles) operands.at(0) = convert(operands[0], ir::Type::Bool);
  const ir::Type own = shuffles                  ? operands.at(0).type
                       : meaning == "ballot"     ? ir::Type::U32
                       : meaning == "sync_count" ? ir::Type::I32
                                                 : ir::Type::Bool;
  const Scalar result = bind(located(apply_function(meaning, own, operands, named)), "lanes");
  return Value::of(convert(result, type.scalar().value()));
}

}  // namespace kv::cuda_import
