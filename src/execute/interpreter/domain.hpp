// Another reading of floats than the machine's, such as exact or symbolic real numbers.
#pragma once

#include <array>
#include <string>

#include "execute/interpreter/launch.hpp"

namespace kv::interpreter {

// A domain throws this if it has no value to give. The run is then Abandoned.
struct Stuck {
  std::string reason;
};

// In a domain a float is a handle, of which 0 is the number 0. Integers are the machine's.
class FloatDomain {
 public:
  virtual ~FloatDomain() = default;

  virtual Bits constant(ir::Type type, Bits pattern) = 0;
  // For an operation whose result or first operand is a float.
  virtual Bits compute(const ir::Expr& operation, const std::array<Bits, 3>& operands) = 0;
  virtual Bits add(Bits a, Bits b) = 0;
  virtual Bits multiply(Bits a, Bits b) = 0;

  // A handle does not fit in an element, so the domain keeps all the buffers. A float scalar is loaded at offset 0.
  virtual Bits load(ir::SymbolId symbol, int64_t offset) = 0;
  virtual void store(ir::SymbolId symbol, int64_t offset, Bits value) = 0;

  virtual int64_t take_steps() = 0;  // its work since the last call
};

inline bool involves_floats(const ir::Expr& operation) {
  return ir::is_float(operation.type) || (!operation.args.empty() && ir::is_float(operation.args[0].type));
}

}  // namespace kv::interpreter
