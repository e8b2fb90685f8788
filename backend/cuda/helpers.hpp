// The small functions that an emitted file carries with it. It gets only those that it uses.
#pragma once

#include <set>
#include <string>

namespace kv::cuda {

enum class Helper {
  Bitcast,
  CeilDivide,
  Saturate,
  Advance,
  Fill,
  FillFragment,
  Vector,
  CopyLocal,
  Inside,
  WarpMask,
  // Inline PTX and whatever else only a GPU has. Their namespace, `ptx`, is left to others on any other compiler.
  DynamicShared,
  CopyAsync,
  CopyGroups,
  LoadMatrix,
  MmaF16,
  MmaF16InF16,
  MmaBF16,
  MmaI8,
};

using Helpers = std::set<Helper>;

std::string helper_text(const Helpers& used);

// For host code: kv::Exact, the integer that contracts are computed in, and kv::Buffer, a range of addresses.
std::string_view contract_helper_text();

}  // namespace kv::cuda
