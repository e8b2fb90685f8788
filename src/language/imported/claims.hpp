// What must hold of a launch for a proof under the contract to cover it.
#pragma once

#include "language/imported/imported.hpp"

namespace kv::imported {

struct Claim {
  enum class Kind {
    Shape,  // if it fails, the kernel can still be verified with Choice::host_prevails
    Apart,  // if it fails, the kernel must be verified with pointers united
    Other,
  };
  Kind kind = Kind::Other;
  ir::Expr condition;
  std::string fault;                                    // what is wrong if it fails: "this launch has an empty grid"
  Label place;                                          // the clause or operation concerned; line 0 if there is none
  std::vector<std::pair<std::string, ir::Expr>> shown;  // values that explain a failure, with words for each
  Property property = Property::Launch;
  bool is_exact = true;  // if not, the launch may be right although it fails: a size is open, or a pointer null
};

struct Claims {
  ir::Kernel premises;      // of one thread, with no body. Its preconditions are the host's, then the contract's
  size_t host_clauses = 0;  // how many are the host's
  std::set<ir::Span> contract_places;
  std::vector<Claim> claims;  // over its symbols
};

// With no launch, those on the contract's own grid and block, which must be given. The kernel has no obstacle.
Claims claims_on(const Kernel& kernel, const lifted::Launch* launch);

// The names of the scalars whose values in that launch are only over-approximated.
std::set<std::string> unfollowed_values(const Kernel& kernel, const lifted::Launch& launch);

}  // namespace kv::imported
