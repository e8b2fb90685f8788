#include "checker/ir/text.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "checker/ir/names.hpp"
#include "checker/ir/query.hpp"

namespace kv::ir {
namespace {

std::string constant_text(const Expr& e) {
  if (e.type == Type::Bool) return e.value != 0 ? "true" : "false";
  if (!is_float(e.type)) return e.value.get_str();
  const double value = float_value(e.type, e.value.get_ui());
  std::array<char, 32> digits{};
  const auto end = e.type == Type::F64 ? std::to_chars(digits.begin(), digits.end(), value)
                                       : std::to_chars(digits.begin(), digits.end(), static_cast<float>(value));
  const std::string shortest(digits.begin(), end.ptr);
  return shortest.find_first_of(".en") == std::string::npos ? shortest + ".0" : shortest;
}

class Printer {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel) {}

  // In parentheses if it binds less tightly than `level`.
  std::string at(const Expr& e, int level) {
    const Piece piece = bare(e);
    return piece.level < level ? "(" + piece.text + ")" : piece.text;
  }

  template <typename Range>
  std::string list(const Range& items) {
    std::string joined;
    for (const Expr& item : items) joined += (joined.empty() ? "" : ", ") + at(item, kQuantifier);
    return joined;
  }

 private:
  struct Piece {
    std::string text;
    int level = kPrimary;
  };

  Piece bare(const Expr& e) {
    if (const auto* infix = std::ranges::find(kInfix, e.op, &Infix::op); infix != kInfix.end()) {
      const std::string left = at(e.args[0], infix->level);
      return {left + " " + std::string(infix->sign) + " " + at(e.args[1], infix->level + 1), infix->level};
    }
    const auto call = [&](std::string_view function) {
      return Piece{std::string(function) + "(" + list(e.args) + ")"};
    };
    const auto axis = [&](const std::string& vector) { return Piece{vector + "." + "xyz"[e.value.get_ui()]}; };
    if (e.op == Op::Constant) {
      const std::string literal = constant_text(e);
      return {literal, literal[0] == '-' ? kPrefix : kPrimary};
    }
    if (e.op == Op::Read) return {name_of(e.symbol) + (e.args.empty() ? "" : "[" + list(e.args) + "]")};
    if (e.op == Op::Extent) return {"extent(" + name_of(e.symbol) + ", " + e.value.get_str() + ")"};
    if (e.op == Op::ThreadIdx) return axis("threadIdx");
    if (e.op == Op::BlockIdx) return axis("blockIdx");
    if (e.op == Op::BlockDim) return axis("blockDim");
    if (e.op == Op::GridDim) return axis("gridDim");
    if (e.op == Op::Negate) return {"-" + at(e.args[0], kPrimary), kPrefix};
    if (e.op == Op::BitNot) return {"~" + at(e.args[0], kPrefix), kPrefix};
    if (e.op == Op::Not) return {"!" + at(e.args[0], kPrefix), kPrefix};
    if (e.op == Op::Select) {
      const std::string condition = at(e.args[0], kConditional + 1);
      return {condition + " ? " + at(e.args[1], kConditional) + " : " + at(e.args[2], kConditional), kConditional};
    }
    if (e.op == Op::Convert) return e.type == Type::Exact ? bare(e.args[0]) : call(name(e.type));
    if (e.op == Op::Bitcast) return call("bitcast<" + std::string(name(e.type)) + ">");
    if (e.op == Op::Math) return call(math_functions()[e.value.get_ui()].name);
    if (e.op == Op::Forall) return {"forall " + binder(e), kQuantifier};
    if (e.op == Op::Sum) return {"sum(" + binder(e) + ")"};
    if (is_fold(e.op)) return {(e.op == Op::Greatest ? "max(" : "min(") + binder(e) + ")"};
    return call(name(e.op));
  }

  // A variable that would hide an argument or an outer one gets a suffix, so that a contract reads as what it means.
  std::string binder(const Expr& e) {
    const std::string range = at(e.args[0], kConditional + 1) + ".." + at(e.args[1], kConditional + 1);
    std::string shown = kernel_.symbols[e.symbol].name;
    const auto is_hidden = [&](const Symbol& other) { return other.space <= Space::Buffer && other.name == shown; };
    if (std::ranges::any_of(kernel_.symbols, is_hidden) || std::ranges::count(bound_, shown, &Binding::second) > 0) {
      shown += "#" + std::to_string(e.symbol);
    }
    bound_.emplace_back(e.symbol, shown);
    const std::string body = at(e.args[2], kQuantifier);
    bound_.pop_back();
    return shown + " in " + range + ": " + body;
  }

  std::string name_of(SymbolId id) const {
    const auto found = std::ranges::find(bound_, id, &Binding::first);
    return found == bound_.end() ? kernel_.symbols[id].name : found->second;
  }

  using Binding = std::pair<SymbolId, std::string>;
  const Kernel& kernel_;
  std::vector<Binding> bound_;
};

// Without the trailing extents of 1.
std::string launch_text(const Kernel& kernel, const std::array<Expr, 3>& extents) {
  std::vector<Expr> shown(extents.begin(), extents.end());
  while (shown.size() > 1 && shown.back().op == Op::Constant && shown.back().value == 1) shown.pop_back();
  return "(" + Printer(kernel).list(shown) + ")";
}

}  // namespace

std::string text(const Kernel& kernel, const Expr& expr) { return Printer(kernel).at(expr, kQuantifier); }

std::string text(const Kernel& kernel, const Place& place) {
  const std::string& symbol = kernel.symbols[place.symbol].name;
  if (place.indices.empty()) return symbol;
  const std::string width = place.width == 1 ? "" : " +: " + std::to_string(place.width);
  std::string box;
  for (const int64_t extent : place.box ? place.box->extents : std::vector<int64_t>())
    box += (box.empty() ? " +: " : " x ") + std::to_string(extent);
  const std::string cells = symbol + "[" + Printer(kernel).list(place.indices) + width + box + "]";
  return place.box && place.box->transposed ? cells + " with k down the rows" : cells;
}

std::string type_text(const Kernel& kernel, const Symbol& symbol) {
  std::string type(name(symbol.type));
  if (const auto& f = symbol.fragment) {
    if (f->role != Fragment::Role::Accumulator) type += f->column_major ? ", col_major" : ", row_major";
    type = "fragment<" + std::string(name(f->role)) + ", " + std::to_string(f->m) + ", " + std::to_string(f->n) + ", " +
           std::to_string(f->k) + ", " + type + ">";
  }
  if (symbol.is_mbarrier) type = "mbarrier";
  if (symbol.swizzle != 0) type = "swizzled<" + type + ", " + std::to_string(symbol.swizzle) + ">";
  if (!symbol.shape.empty()) type += "[" + Printer(kernel).list(symbol.shape) + "]";
  if (!symbol.strides.empty()) type += " stride(" + Printer(kernel).list(symbol.strides) + ")";
  return type;
}

std::vector<std::string> contract_lines(const Kernel& kernel) {
  std::vector<std::string> lines;
  for (const Space space : {Space::Buffer, Space::Size, Space::Scalar}) {
    for (const Symbol& symbol : kernel.symbols) {
      if (symbol.space != space) continue;
      const std::string head(space == Space::Buffer ? name(symbol.direction) : name(space));
      lines.push_back(head + " " + symbol.name);
      lines.back() += space == Space::Size
                          ? " in " + std::to_string(symbol.least_size()) + "..=" + std::to_string(kMaxSize)
                          : ": " + type_text(kernel, symbol);
    }
  }
  for (const Clause& clause : kernel.preconditions) lines.push_back("requires " + text(kernel, clause.condition));
  for (const Clause& clause : kernel.postconditions) lines.push_back("ensures " + text(kernel, clause.condition));
  lines.push_back("grid" + launch_text(kernel, kernel.grid));
  lines.push_back("block" + launch_text(kernel, kernel.block));
  if (const auto [x, y, z] = kernel.cluster; kernel.cluster_size() > 1)
    lines.push_back("cluster(" + std::to_string(x) + ", " + std::to_string(y) + ", " + std::to_string(z) + ")");
  if (is_cooperative(kernel)) lines.emplace_back("cooperative: all blocks run at once");
  std::set<std::pair<int, int>> unbounded;  // inlining and unrolling repeat a loop
  walk(kernel.body, [&](const Stmt& stmt) {
    if (stmt.mode != Mode::Unbounded || !unbounded.emplace(stmt.span.file, stmt.span.line).second) return;
    lines.push_back("unbounded: the loop at line " + std::to_string(stmt.span.line) +
                    (stmt.span.file > 0 ? " of an imported file" : "") + " may not end");
  });
  lines.push_back("target " + std::string(kernel.target.name));
  return lines;
}

}  // namespace kv::ir
