#include "checker/program/rules.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "checker/ir/json.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"

namespace kv::program {
namespace {

using ir::Direction;
using ir::Expr;
using ir::Op;
using ir::SymbolId;
using ir::Type;

std::string in_ticks(const std::string& text) { return "`" + text + "`"; }

Expr exact(const Integer& value) { return {.type = Type::Exact, .value = value}; }
Expr test(Op op, Expr left, Expr right) { return {op, Type::Bool, {std::move(left), std::move(right)}}; }
Expr within(const Expr& value, const Integer& low, const Integer& high) {
  return test(Op::And, test(Op::LessEqual, exact(low), value), test(Op::LessEqual, value, exact(high)));
}

// Of the extents from `first` on.
Expr product(const std::vector<Expr>& extents, size_t first) {
  if (first == extents.size()) return exact(1);
  if (first + 1 == extents.size()) return extents[first];
  return {Op::Multiply, Type::Exact, {extents[first], product(extents, first + 1)}};
}

Expr stride(const ir::Symbol& buffer, size_t dimension) {
  return buffer.strides.empty() ? product(buffer.shape, dimension + 1) : buffer.strides[dimension];
}

class GuardBuilder {
 public:
  explicit GuardBuilder(const Program& program) : program_(program), frame_(program.frame) {
    ir::Kernel& kernel = guard_.kernel = frame_;
    kernel.files.emplace_back("claims");
    kernel.grid = kernel.block = {exact(1), exact(1), exact(1)};
    // The guard only looks at buffers, and sees them as they were when the program started.
    for (ir::Symbol& symbol : kernel.symbols) symbol.direction = Direction::In;
  }

  Guard build(size_t first, size_t count) && {
    for (size_t index = 0; index < first + count; ++index) {
      launch_ = &program_.launches.at(index);
      callee_ = &program_.kernels[launch_->kernel];
      if (index >= first) claim_contract();
      for (const auto& [parameter, given] : launch_->buffers) {
        if (callee_->symbols[parameter].direction != Direction::In) written_.insert(given);
      }
    }
    ir::validate(guard_.kernel);
    return std::move(guard_);
  }

 private:
  // In the order of admission (ir.hpp), so that each claim is well defined once the earlier ones hold.
  void claim_contract() {
    for (const auto& [id, value] : launch_->values) argument(callee_->symbols[id], value);
    preconditions(false);
    for (const auto& [id, given] : launch_->buffers) layout(callee_->symbols[id], frame_.symbols[given]);
    preconditions(true);
  }

  void claim(Expr condition, std::string text) {
    const bool reads_result = std::exchange(reads_result_, false);
    place(condition, {});
    if (!claimed_.insert(ir::to_json(condition).dump()).second) return;
    guard_.claims.push_back({std::move(text), reads_result});
    const ir::Span span{static_cast<int>(frame_.files.size()), static_cast<int>(guard_.claims.size()), 1, 1};
    place(condition, span);
    guard_.kernel.body.push_back({.kind = ir::StmtKind::Assert, .values = {std::move(condition)}, .span = span});
  }

  static void place(Expr& expr, const ir::Span& span) {
    expr.span = span;
    for (Expr& arg : expr.args) place(arg, span);
  }

  std::string of_callee(const std::string& text) const { return in_ticks(text) + " of " + in_ticks(callee_->name); }

  void argument(const ir::Symbol& parameter, const Expr& value) {
    const std::string subject = of_callee(parameter.name) + ", here " + in_ticks(ir::text(frame_, value)) + ",";
    if (parameter.space == ir::Space::Size) {
      claim(within(value, 1, ir::kMaxSize), subject + " lies in 1..=" + std::to_string(ir::kMaxSize));
    } else if (value.type == Type::Exact) {
      claim(within(value, lowest(parameter.type), highest(parameter.type)), subject + " fits its type");
    } else {
      claim(test(Op::Or, test(Op::Equal, value, value), {.type = Type::Bool, .value = 1}), subject + " is defined");
    }
  }

  void preconditions(bool of_contents) {
    for (const ir::Clause& clause : callee_->preconditions) {
      if (reads_buffer(*callee_, clause.condition) != of_contents) continue;
      claim(translated(clause.condition), of_callee("requires " + ir::text(*callee_, clause.condition)) + " holds");
    }
  }

  // The callee's buffer is the same elements at the same addresses as the one it is given.
  void layout(const ir::Symbol& parameter, const ir::Symbol& given) {
    const std::string text = in_ticks(given.name + ": " + type_text(frame_, given)) + " has the shape " +
                             of_callee(parameter.name + ": " + type_text(*callee_, parameter));
    const ir::Symbol wanted = translated(parameter);
    if (wanted.shape.size() != given.shape.size()) {
      for (const Expr& extent : wanted.shape) claim(within(extent, 0, ir::kMaxBufferBytes), text);
      return claim(test(Op::Equal, product(wanted.shape, 0), product(given.shape, 0)), text);
    }
    for (size_t d = 0; d < given.shape.size(); ++d) claim(test(Op::Equal, wanted.shape[d], given.shape[d]), text);
    if (wanted.strides.empty() && given.strides.empty()) return;
    for (size_t d = 0; d < given.shape.size(); ++d) {
      claim(test(Op::Equal, stride(wanted, d), stride(given, d)), text);
      if (given.strides.empty()) claim(within(stride(given, d), 0, ir::kMaxBufferBytes), text);
    }
  }

  SymbolId add(ir::Symbol symbol) {
    symbol.span = {};
    guard_.kernel.symbols.push_back(std::move(symbol));
    return static_cast<SymbolId>(guard_.kernel.symbols.size() - 1);
  }

  // A buffer that has been written is a new one of the same shape, of whose contents nothing is known.
  SymbolId contents(SymbolId parameter) {
    const SymbolId given = launch_->buffers.at(parameter);
    if (!written_.contains(given)) return given;
    reads_result_ = true;
    if (!unknown_.contains(given)) {
      const std::vector<ir::Symbol>& all = guard_.kernel.symbols;
      ir::Symbol unknown = all[given];
      while (std::ranges::count(all, unknown.name, &ir::Symbol::name) > 0) unknown.name += "_";
      unknown_[given] = add(std::move(unknown));
    }
    return unknown_.at(given);
  }

  ir::Symbol translated(ir::Symbol buffer) {
    for (Expr& extent : buffer.shape) extent = translated(extent);
    for (Expr& step : buffer.strides) step = translated(step);
    return buffer;
  }

  // The callee's specification, with the launch's arguments in place of its parameters.
  Expr translated(const Expr& e) {
    const auto is_argument = [&](const Expr& part) {
      return part.op == Op::Read && launch_->values.contains(part.symbol);
    };
    if (is_argument(e)) {
      const Expr& value = launch_->values.at(e.symbol);
      ir::walk(value, [&](const Expr& /*part*/) { ++copied_; });
      if (copied_ > ir::kMaxNodes) throw ir::InvalidKernel("too many nodes");
      return value.type == e.type ? value : Expr{Op::Convert, e.type, {value}};
    }
    if (++copied_ > ir::kMaxNodes) throw ir::InvalidKernel("too many nodes");
    Expr result{e.op, e.type, {}, e.value};
    if (e.op == Op::Forall) renamed_[e.symbol] = add(callee_->symbols[e.symbol]);
    if (e.symbol >= 0) result.symbol = launch_->buffers.contains(e.symbol) ? contents(e.symbol) : renamed_.at(e.symbol);
    for (const Expr& arg : e.args) result.args.push_back(translated(arg));
    // An earlier claim has shown that the argument fits its type.
    const bool widens =
        e.op == Op::Convert && e.type == Type::Exact && is_argument(e.args[0]) && e.args[0].type != Type::Bool;
    return widens ? result.args[0].args[0] : result;
  }

  const Program& program_;
  const ir::Kernel& frame_;
  const Launch* launch_ = nullptr;  // the present one
  const ir::Kernel* callee_ = nullptr;
  Guard guard_;
  std::set<std::string> claimed_;         // so that each claim is asserted once
  std::set<SymbolId> written_;            // the frame's buffers that earlier launches write
  std::map<SymbolId, SymbolId> unknown_;  // from those to the buffers that stand for them
  std::map<SymbolId, SymbolId> renamed_;  // from the callee's bound variables to the guard's
  bool reads_result_ = false;
  int copied_ = 0;
};

}  // namespace

std::vector<Violation> violations(const Program& program) {
  const std::vector<ir::Symbol>& symbols = program.frame.symbols;
  std::vector<Violation> found;
  std::set<SymbolId> unwritten;
  for (SymbolId id = 0; std::cmp_less(id, symbols.size()); ++id) {
    if (symbols[id].direction == Direction::Out) unwritten.insert(id);
  }

  for (const Launch& launch : program.launches) {
    const ir::Kernel& kernel = program.kernels[launch.kernel];
    std::map<SymbolId, SymbolId> first_use;
    for (const auto& [id, given] : launch.buffers) {
      const ir::Symbol& parameter = kernel.symbols[id];
      const std::string gets = in_ticks(kernel.name) + " gets " + in_ticks(symbols[given].name) + " as ";
      const ir::Symbol& first = kernel.symbols[first_use.emplace(given, id).first->second];
      if (&first != &parameter && (first.direction != Direction::In || parameter.direction != Direction::In)) {
        const std::string both = "both " + in_ticks(first.name) + " and " + in_ticks(parameter.name);
        found.push_back({Property::Race, gets + both + ", and writes it", given, launch.span});
      }
      if (parameter.direction != Direction::Out && unwritten.contains(given)) {
        const std::string input = "its input " + in_ticks(parameter.name);
        found.push_back({Property::Ready, gets + input + " before any launch has written it", given, launch.span});
      }
    }
    // Either the launch writes all of the buffer, or the buffer was ready, or it has just been reported.
    for (const auto& [id, given] : launch.buffers) unwritten.erase(given);
  }

  for (const SymbolId id : unwritten) {
    if (program.regions.contains(id)) continue;
    found.push_back({Property::Coverage, "no launch writes " + in_ticks(symbols[id].name), id, symbols[id].span});
  }

  for (const std::vector<SymbolId>& region : workspace_layout(program)) {
    std::vector<Lifetime> taken;
    for (const SymbolId id : region) {
      const std::optional<Lifetime> life = lifetime(program, id);
      if (!life) continue;
      if (std::ranges::any_of(taken, [&](const Lifetime& other) { return life->overlaps(other); })) {
        const std::string message = in_ticks(symbols[id].name) + " shares its memory with a buffer that is in use";
        found.push_back({Property::Allocated, message, id, symbols[id].span});
      }
      taken.push_back(*life);
    }
  }
  return found;
}

Guard guard(const Program& program, size_t first, size_t count) { return GuardBuilder(program).build(first, count); }

}  // namespace kv::program
