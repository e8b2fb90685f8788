// The small functions that an emitted file carries with it. It gets only those that it uses.
#pragma once

#include <set>
#include <string>

#include "checker/ir/types.hpp"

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
  RunMask,
  Swizzled,
  TensorMap,
  Product,
};

// What the text written so far needs above it.
struct Helpers {
  std::set<Helper> portable;
  // Definitions of inline PTX and whatever else only a GPU has. Any other compiler must bring its own `ptx` namespace.
  std::set<std::string> ptx;
  int least_version = 0;  // of a GPU that has all of these
  bool needs_warpgroups = false;
  std::set<ir::Type> types;
};

std::string float_includes(const Helpers& used);
std::string helper_text(const Helpers& used);

// For host code: kv::Exact, the integer that contracts are computed in, and kv::Buffer, a range of addresses.
std::string_view contract_helper_text();

}  // namespace kv::cuda
