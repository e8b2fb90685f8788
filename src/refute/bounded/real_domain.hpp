// The interpreter's floats as real numbers: those of the launch, or a symbol for each.
#pragma once

#include <unordered_map>
#include <utility>

#include "execute/interpreter/domain.hpp"
#include "refute/bounded/reals.hpp"

namespace kv::ensures_bounded {

class RealDomain final : public interpreter::FloatDomain {
 public:
  // With `symbolic`, the floats of the launch are ignored, and each stands for any number.
  RealDomain(const ir::Kernel& kernel, const interpreter::Launch& launch, bool symbolic, int64_t work_limit)
      : reals(work_limit), kernel_(kernel), launch_(launch), symbolic_(symbolic), buffers_(kernel.symbols.size()) {}

  Bits constant(ir::Type type, Bits pattern) override;
  Bits compute(const ir::Expr& operation, const std::array<Bits, 3>& operands) override;
  Bits add(Bits a, Bits b) override { return reals.add(a, b); }
  Bits multiply(Bits a, Bits b) override { return reals.multiply(a, b); }
  Bits load(ir::SymbolId symbol, int64_t offset) override;
  void store(ir::SymbolId symbol, int64_t offset, Bits value) override { buffers_[symbol].written[offset] = value; }
  int64_t take_steps() override { return reals.work() - std::exchange(work_taken_, reals.work()); }

  Bits at_launch(ir::SymbolId symbol, int64_t offset);
  bool is_symbolic() const { return symbolic_; }
  bool read_integers() const { return read_integers_; }  // from a buffer as it was at launch

  Reals reals;

 private:
  struct Elements {
    std::unordered_map<int64_t, Bits> initial, written;  // by offset
  };

  Bits to_real(const ir::Expr& operation, const std::array<Bits, 3>& operands);
  Bits from_real(const ir::Expr& operation, Real a, Real b);

  const ir::Kernel& kernel_;
  const interpreter::Launch& launch_;
  bool symbolic_;
  std::vector<Elements> buffers_;  // by symbol
  std::map<std::pair<ir::Type, Bits>, Real> constants_;
  bool read_integers_ = false;
  int64_t work_taken_ = 0;
};

inline bool is_comparison(ir::Op op) { return op >= ir::Op::Equal && op <= ir::Op::GreaterEqual; }

// `sign` is that of the left side minus the right.
bool satisfies(ir::Op comparison, int sign);

}  // namespace kv::ensures_bounded
