#include "language/frontend/size_inference.hpp"

#include <span>

#include "checker/ir/query.hpp"
#include "language/frontend/values.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::frontend {
namespace {

class SizeSolver {
 public:
  explicit SizeSolver(program::Launch& launch) : launch_(launch) {}

  void match(const ir::Symbol& wanted, const ir::Symbol& given) {
    const std::span<const ir::Expr> extents = given.shape;
    if (wanted.shape.size() > extents.size()) return equations_.push_back({product(wanted.shape), product(extents)});
    const size_t merged = extents.size() - wanted.shape.size();
    for (size_t d = 0; d < wanted.shape.size(); ++d) {
      equations_.push_back({wanted.shape[d], d == 0 ? product(extents.first(merged + 1)) : extents[merged + d]});
    }
    for (size_t d = 0; d < wanted.strides.size(); ++d) {
      equations_.push_back(
          {wanted.strides[d], given.strides.empty() ? product(extents.subspan(d + 1)) : given.strides[d]});
    }
  }

  // Each round takes the surest step that settles a size.
  void solve_all() {
    const auto progresses = [&](Step step) {
      const size_t before = launch_.values.size();
      for (const Equation& each : equations_) solve(each.wanted, each.given, step);
      return launch_.values.size() > before;
    };
    while (progresses(Step::Copy) || progresses(Step::Invert) || progresses(Step::Pair)) {
    }
  }

 private:
  enum class Step {
    Copy,    // M = x
    Invert,  // M + 1 = x, or M * K = x with K known
    Pair,    // M * K = x * y
  };
  struct Equation {
    ir::Expr wanted, given;  // in the kernel's terms and in the frame's
  };

  ir::Expr exact(ir::Op op, ir::Expr left, ir::Expr right) const {
    return make(op, ir::Type::Exact, launch_.span, std::move(left), std::move(right));
  }

  ir::Expr product(std::span<const ir::Expr> factors) const {
    if (factors.empty()) return constant(ir::Type::Exact, 1, launch_.span);
    return factors.size() == 1 ? factors[0]
                               : exact(ir::Op::Multiply, product(factors.first(factors.size() - 1)), factors.back());
  }

  static bool is_integer_argument(const ir::Expr& e) {
    return e.op == ir::Op::Convert && e.args[0].op == ir::Op::Read && ir::is_integer(e.args[0].type) &&
           e.type == ir::Type::Exact;
  }

  // In the frame's terms, if every argument in it has a value.
  std::optional<ir::Expr> known(const ir::Expr& e) const {
    bool is_known = true;
    ir::Expr result = replaced(e, [&](const ir::Expr& part) -> std::optional<ir::Expr> {
      const auto found = launch_.values.find(is_integer_argument(part) ? part.args[0].symbol : -1);
      if (found != launch_.values.end()) return found->second;
      is_known = is_known && part.symbol < 0;
      return std::nullopt;
    });
    return is_known ? std::optional(std::move(result)) : std::nullopt;
  }

  void solve(const ir::Expr& wanted, const ir::Expr& given, Step step) {
    if (is_integer_argument(wanted)) {
      constexpr int kMostNodes = 200;  // sizes that build on one another could double at each step
      int nodes = 0;
      ir::walk(given, [&](const ir::Expr& /*part*/) { ++nodes; });
      if (nodes <= kMostNodes) launch_.values.try_emplace(wanted.args[0].symbol, given);
      return;
    }
    const ir::Op op = wanted.op;
    if (step == Step::Copy || (op != ir::Op::Add && op != ir::Op::Subtract && op != ir::Op::Multiply)) return;
    for (size_t side = 0; side < (op == ir::Op::Subtract ? 1 : 2); ++side) {
      const std::optional<ir::Expr> other = known(wanted.args[1 - side]);
      if (!other) continue;
      if (given.op == op && same(given.args[1 - side], *other)) return solve(wanted.args[side], given.args[side], step);
      const ir::Op inverse = op == ir::Op::Add        ? ir::Op::Subtract
                             : op == ir::Op::Subtract ? ir::Op::Add
                                                      : ir::Op::Divide;
      return solve(wanted.args[side], exact(inverse, given, *other), step);
    }
    if (step != Step::Pair || given.op != op) return;
    solve(wanted.args[0], given.args[0], step);
    solve(wanted.args[1], given.args[1], step);
  }

  program::Launch& launch_;
  std::vector<Equation> equations_;
};

}  // namespace

void infer_sizes(const ir::Kernel& frame, const ir::Kernel& kernel, program::Launch& launch) {
  SizeSolver solver(launch);
  for (const auto& [id, given] : launch.buffers) solver.match(kernel.symbols[id], frame.symbols[given]);
  solver.solve_all();
}

}  // namespace kv::frontend
