// The contract of a kernel, evaluated for one launch in exact integers.
#pragma once

#include <limits>
#include <optional>

#include "execute/interpreter/fault.hpp"
#include "execute/interpreter/launch.hpp"

namespace kv::interpreter {

struct Shape {
  std::vector<int64_t> extents, strides;  // strides are in elements, and are given for row-major buffers too
  int64_t span = 0;                       // elements from the base to the end of the last one; 0 if it is empty
};

struct Geometry {
  Dim3 grid{}, block{};
  std::map<ir::SymbolId, Shape> buffers;
  int64_t dynamic_extent = 0;  // the first extent of the slot that is sized at launch
  int64_t shared_bytes = 0;    // of all slots, with that one
};

// Why a launch is not admitted.
struct Refusal {
  std::string message;  // "`requires M <= 65535 * TILE` does not hold"
  ir::Span span;
  int clause = -1;  // index into Kernel::preconditions, if it is one of those
};

// `geometry` is complete if none of the other members is set.
struct Admission {
  Geometry geometry;
  std::optional<Refusal> refusal;
  // The contract itself is at fault (`bounds`, `overflow`), or it admits a launch that passes the target's limits
  // (`launch`, `allocated`) or whose written view overlaps itself (`race`).
  std::optional<Fault> fault;
  bool out_of_steps = false;  // a `forall` was too long to confirm
  int64_t steps = 0;

  bool runnable() const { return !refusal && !fault && !out_of_steps; }
};

struct ContractOptions {
  bool check_contents = true;  // false skips the clauses that read buffers, to learn the shapes before filling them
  int64_t max_steps = std::numeric_limits<int64_t>::max();
};

Admission admit(const ir::Kernel& kernel, const Launch& launch, const ContractOptions& options = {});

// A specification's value (0 or 1 for a bool), or nothing if it is undefined. It may read only `launch.arguments`.
std::optional<Integer> evaluate(const ir::Kernel& kernel, const Launch& launch, const ir::Expr& expr);

}  // namespace kv::interpreter
