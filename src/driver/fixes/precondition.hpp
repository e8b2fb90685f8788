// A conjunction of simple bounds on a kernel's arguments.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::fixes {

inline constexpr const char* kRaggedEdge = ", which rules out the ragged edge";

// What a `requires` can name: an integer argument, or an extent of the launch.
struct Term {
  enum class Kind { Size, Signed, Unsigned, BlockExtent, GridExtent };
  std::string name;
  Kind kind = Kind::Signed;
  ir::Expr value;                   // in the kernel that has the findings
  std::vector<Integer> fixed = {};  // what the host passes where it passes a constant. No bound may rule these out
};

// The term for a size or an integer scalar, unless the contract fixes its value.
std::optional<Term> term_for(const ir::Kernel& kernel, ir::SymbolId id, const std::string& name);

struct Precondition {
  struct Bounds {
    std::string name;
    std::optional<int64_t> least = {}, most = {};
    int64_t multiple = 1;
  };
  struct Product {
    std::vector<size_t> factors;  // indices into `bounds`
    int64_t most = 0;
  };
  std::vector<Bounds> bounds;
  std::vector<Product> products;

  std::string text() const;     // empty if it asks nothing
  std::string wording() const;  // "`requires n >= 1`"
};

}  // namespace kv::fixes
