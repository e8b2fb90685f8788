#include "execute/run/sizes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "backend/cuda/parameters.hpp"
#include "base/diagnostics/input_error.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "execute/interpreter/contract.hpp"

namespace kv::run {
namespace {

class SizeSolver {
 public:
  SizeSolver(const ir::Kernel& kernel, const Request& request) : kernel_(kernel) {
    known_.arguments = request.arguments;
    for (const auto* arrays : {&request.inputs, &request.expected}) {
      for (const auto& [id, named] : *arrays) add_equations(id, named);
    }
  }

  std::map<ir::SymbolId, interpreter::Bits> solve() {
    for (size_t before = SIZE_MAX; before != known_.arguments.size();) {
      before = known_.arguments.size();
      for (const Equation& equation : equations_) settle(*equation.extent, equation.value, equation.source->origin);
    }
    for (const ir::Symbol& symbol : kernel_.symbols) assume_dense(symbol);
    for (const Equation& equation : equations_) check(equation);
    require_all();
    return known_.arguments;
  }

 private:
  struct Equation {
    const ir::Expr* extent;
    int64_t value;
    ir::SymbolId buffer;
    const NamedArray* source;
  };

  std::string declared(ir::SymbolId id) const {
    std::vector<std::string> extents;
    for (const ir::Expr& extent : kernel_.symbols[id].shape) extents.push_back(ir::text(kernel_, extent));
    return fmt::format("`{}` is [{}]", kernel_.symbols[id].name, fmt::join(extents, ", "));
  }

  void add_equations(ir::SymbolId id, const NamedArray& named) {
    const std::vector<ir::Expr>& extents = kernel_.symbols[id].shape;
    const std::vector<int64_t>& shape = named.array.shape;
    // A flat buffer takes an array of any shape, as it would from a C program.
    if (extents.size() == 1) return equations_.push_back({extents.data(), named.array.size(), id, &named});
    if (shape.size() != extents.size()) {
      throw UsageError(fmt::format("{} has the shape {}, but {}", named.origin, list_text(shape), declared(id)));
    }
    for (size_t d = 0; d < shape.size(); ++d) equations_.push_back({&extents[d], shape[d], id, &named});
  }

  std::set<ir::SymbolId> read_by(const ir::Expr& expr, bool known) const {
    std::set<ir::SymbolId> symbols;
    ir::walk(expr, [&](const ir::Expr& part) {
      if (part.op == ir::Op::Read && known_.arguments.contains(part.symbol) == known) symbols.insert(part.symbol);
    });
    return symbols;
  }

  // Bisects for the one open integer in `expr`, which in a shape rises or falls with it. It stays open if its
  // neighbour fits as well, as in `K / 8`.
  void settle(const ir::Expr& expr, const Integer& wanted, const std::string& origin) {
    const std::set<ir::SymbolId> open = read_by(expr, false);
    if (open.size() != 1 || !ir::is_integer(kernel_.symbols[*open.begin()].type)) return;
    const ir::SymbolId id = *open.begin();
    const ir::Symbol& symbol = kernel_.symbols[id];
    const bool is_size = symbol.space == ir::Space::Size;
    const Integer last = is_size ? Integer(ir::kMaxSize) : ir::highest(symbol.type);
    auto at = [&, trial = known_](const Integer& value) mutable {
      trial.arguments[id] = interpreter::from_integer(symbol.type, value);
      return interpreter::evaluate(kernel_, trial, expr);
    };
    Integer low = is_size ? symbol.least_size() : 0, high = last;
    const bool rises = at(low) <= at(high);
    while (low < high) {
      const Integer middle = (low + high) / 2;
      const bool too_small = rises ? at(middle) < wanted : at(middle) > wanted;
      (too_small ? low : high) = middle + (too_small ? 1 : 0);
    }
    if (at(low) != wanted) {
      impossible_[id] =
          fmt::format("{} needs `{}` to be {}, and no `{}` from {} to {} gives that", origin, ir::text(kernel_, expr),
                      wanted.get_str(), symbol.name, is_size ? 1 : 0, last.get_str());
    } else if (low == last || at(low + 1) != wanted) {
      known_.arguments[id] = interpreter::from_integer(symbol.type, low);
      origins_[id] = origin;
    }
  }

  void assume_dense(const ir::Symbol& symbol) {
    Integer dense = 1;
    // A view whose first stride is 1 is column-major.
    const bool reversed =
        !symbol.strides.empty() && symbol.strides[0].op == ir::Op::Constant && symbol.strides[0].value == 1;
    for (size_t i = 0; i < symbol.strides.size(); ++i) {
      const size_t d = reversed ? i : symbol.strides.size() - 1 - i;
      settle(symbol.strides[d], dense, "a dense `" + symbol.name + "`");
      if (!read_by(symbol.shape[d], false).empty() || !read_by(symbol.strides[d], false).empty()) return;
      dense = interpreter::evaluate(kernel_, known_, symbol.strides[d]).value_or(0) *
              interpreter::evaluate(kernel_, known_, symbol.shape[d]).value_or(0);
    }
  }

  void check(const Equation& equation) const {
    if (!read_by(*equation.extent, false).empty()) return;
    const std::optional<Integer> value = interpreter::evaluate(kernel_, known_, *equation.extent);
    if (!value || *value == equation.value) return;  // the contract reports an undefined extent
    std::string message = fmt::format("{} has the shape {}, but {}", equation.source->origin,
                                      list_text(equation.source->array.shape), declared(equation.buffer));
    for (const ir::SymbolId id : read_by(*equation.extent, true)) {
      const ir::Symbol& symbol = kernel_.symbols[id];
      message += fmt::format(", and {} = {} from {}", symbol.name,
                             interpreter::value_text(symbol.type, known_.arguments.at(id)),
                             origins_.contains(id) ? origins_.at(id) : "the command line");
    }
    throw UsageError(message);
  }

  void require_all() const {
    std::vector<std::string> names, options;
    for (const ir::SymbolId id : cuda::launcher_parameters(kernel_)) {
      const ir::Symbol& symbol = kernel_.symbols[id];
      if (symbol.space == ir::Space::Buffer || known_.arguments.contains(id)) continue;
      if (impossible_.contains(id)) throw UsageError(impossible_.at(id));
      names.push_back("`" + symbol.name + "`");
      options.push_back(fmt::format("{} {}=...", symbol.space == ir::Space::Size ? "--size" : "--arg", symbol.name));
    }
    if (names.empty()) return;
    throw UsageError(fmt::format("no value is given or can be inferred for {}; add {}", fmt::join(names, ", "),
                                 fmt::join(options, " ")));
  }

  const ir::Kernel& kernel_;
  interpreter::Launch known_;
  std::vector<Equation> equations_;
  std::map<ir::SymbolId, std::string> origins_, impossible_;
};

}  // namespace

std::map<ir::SymbolId, interpreter::Bits> infer_sizes(const ir::Kernel& kernel, const Request& request) {
  return SizeSolver(kernel, request).solve();
}

}  // namespace kv::run
