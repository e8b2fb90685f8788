#include "refute/counterexample/ordinary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "execute/interpreter/steering.hpp"
#include "refute/counterexample/repair.hpp"

namespace kv::counterexample {
namespace {

constexpr int kLargestModerate = 1 << 24, kWarpThreads = 32;

// The scalars that choose the extents of a block. Sizes do not count: they are those of the data.
std::set<ir::SymbolId> block_scalars(const ir::Kernel& kernel, const Features& features) {
  std::set<ir::SymbolId> found;
  for (const ir::Expr& extent : kernel.block) found.merge(interpreter::symbols_in(features.equations.expanded(extent)));
  std::erase_if(found, [&](ir::SymbolId id) {
    return kernel.symbols[id].space != ir::Space::Scalar || !ir::is_integer(kernel.symbols[id].type);
  });
  return found;
}

}  // namespace

Ordinary::Ordinary(const ir::Kernel& kernel, Features& features)
    : kernel_(kernel), features_(features), plainest_(plain_trial(kernel)) {
  Repairer repairer(kernel, features);
  if (Trial fitted = plainest_; repairer.fit_arguments(fitted)) plainest_ = std::move(fitted);
  const std::set<ir::SymbolId> scalars = block_scalars(kernel, features);
  if (scalars.empty()) return;
  // Most races need two warps.
  for (const int value : {64, 128, 256, 512, 1024, 8, 4, 2, 32}) {
    Trial trial = plain_trial(kernel);
    for (const ir::SymbolId id : scalars) set_argument(kernel, trial, id, value);
    if (!repairer.fit_arguments(trial)) continue;
    const Integer count = threads(trial);
    if (count % kWarpThreads != 0 || count < std::min(2 * kWarpThreads, value) || count > ir::kMaxThreads) continue;
    for (const ir::SymbolId id : scalars) features.usual[id] = argument(kernel, trial, id);
    plainest_ = std::move(trial);
    wants_whole_warps_ = true;
    return;
  }
}

Integer Ordinary::threads(const Trial& trial) const {
  Integer count = 1;
  for (const ir::Expr& extent : kernel_.block) {
    count *= interpreter::evaluate(kernel_, {.arguments = trial.arguments}, extent).value_or(0);
  }
  return count;
}

// An index is commonly a product of arguments, and of a constant that may make it wrap.
Integer Ordinary::volume(const Trial& trial) const {
  Integer product = features_.largest_wrapping_factor;
  for (const ir::SymbolId id : features_.integers) product *= std::max(Integer(1), argument(kernel_, trial, id));
  return product;
}

std::string Ordinary::oddity(const Trial& trial) const {
  for (const ir::SymbolId id : features_.integers) {
    if (kernel_.symbols[id].type == ir::Type::Bool) continue;
    const Integer value = argument(kernel_, trial, id), plain = argument(kernel_, plainest_, id);
    if ((value < 1 && plain >= 1) || (value > kLargestModerate && plain <= kLargestModerate)) {
      return fmt::format("`{}` is {}", kernel_.symbols[id].name, value.get_str());
    }
  }
  const Integer most = ir::highest(ir::Type::I32);
  if (volume(trial) > most && volume(plainest_) <= most) return "a product of the arguments passes 2^31";
  if (!wants_whole_warps_) return "";
  const Integer count = threads(trial);
  if (count % kWarpThreads == 0 && count <= ir::kMaxThreads) return "";
  return fmt::format("a block has {} thread{}", count.get_str(), count == 1 ? "" : "s");
}

}  // namespace kv::counterexample
