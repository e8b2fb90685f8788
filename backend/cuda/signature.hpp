// What an operator over tensors asks for, and what it reads off their shapes and strides.
#pragma once

#include <vector>

#include "backend/cuda/parameters.hpp"

namespace kv::cuda {

// symbol = (what the tensor has at `source` - offset) / factor. In an admitted launch the factor is not 0.
// The caller must still compare each dimension with its declaration, as the division may leave a remainder.
struct Inference {
  ir::SymbolId symbol = -1;
  Derived source;
  ir::Expr factor, offset;  // Exact, over what is asked for and what is inferred earlier
};

struct OperatorSignature {
  std::vector<ir::SymbolId> inputs;  // the `in` and `inout` buffers
  std::vector<ir::SymbolId> asked;   // sizes and scalars
  std::vector<ir::SymbolId> outputs;
  std::vector<Inference> inferred;
};

// `parameters` are the launcher's.
OperatorSignature operator_signature(const ir::Kernel& kernel, const std::vector<ir::SymbolId>& parameters);

}  // namespace kv::cuda
