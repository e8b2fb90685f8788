#include "checker/program/guard.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "checker/ir/json.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"
#include "checker/program/facts.hpp"
#include "checker/program/rules.hpp"

namespace kv::program {
namespace {

using ir::Expr;
using ir::Op;
using ir::SymbolId;
using ir::Type;

Expr exact(const Integer& value) { return {.type = Type::Exact, .value = value}; }
Expr number(Op op, Expr left, Expr right) { return {op, Type::Exact, {std::move(left), std::move(right)}}; }
Expr test(Op op, Expr left, Expr right) { return {op, Type::Bool, {std::move(left), std::move(right)}}; }
Expr within(const Expr& value, const Integer& low, const Integer& high) {
  return test(Op::And, test(Op::LessEqual, exact(low), value), test(Op::LessEqual, value, exact(high)));
}

// Of the extents from `first` on.
Expr product(const std::vector<Expr>& extents, size_t first) {
  if (first == extents.size()) return exact(1);
  if (first + 1 == extents.size()) return extents[first];
  return number(Op::Multiply, extents[first], product(extents, first + 1));
}

Expr stride(const ir::Symbol& buffer, size_t dimension) {
  return buffer.strides.empty() ? product(buffer.shape, dimension + 1) : buffer.strides[dimension];
}

// The indices of the same element in another row-major shape.
std::vector<Expr> reshaped(const std::vector<Expr>& indices, const std::vector<Expr>& from,
                           const std::vector<Expr>& to) {
  Expr offset = indices[0];
  for (size_t d = 1; d < from.size(); ++d) offset = number(Op::Add, number(Op::Multiply, offset, from[d]), indices[d]);
  std::vector<Expr> result(to.size());
  for (size_t d = to.size() - 1; d > 0; --d) {
    result[d] = number(Op::Remainder, offset, to[d]);
    offset = number(Op::Divide, offset, to[d]);
  }
  result[0] = std::move(offset);
  return result;
}

void place(Expr& expr, const ir::Span& span) {
  expr.span = span;
  for (Expr& arg : expr.args) place(arg, span);
}

// `forall ...: element == value`, for an element of floats whose indices name each of the variables.
struct Definition {
  std::vector<const Expr*> binders;
  const Expr* element = nullptr;
  const Expr* value = nullptr;
};

bool names(const Expr& index, const Expr& binder) { return index.op == Op::Read && index.symbol == binder.symbol; }

// The next launch would read an infinity, of which its clauses say nothing.
bool has_infinity(const Expr& e) {
  if (e.op == Op::Constant && is_float(e.type)) return !std::isfinite(float_value(e.type, e.value.get_ui()));
  return std::ranges::any_of(e.args, has_infinity);
}

void find_definitions(const Expr& clause, SymbolId buffer, Definition outer, std::vector<Definition>& found) {
  if (clause.op == Op::Forall) outer.binders.push_back(&clause);
  if (clause.op == Op::Forall) return find_definitions(clause.args[2], buffer, outer, found);
  for (size_t side = 0; side < 2 && (clause.op == Op::And || clause.op == Op::Equal); ++side) {
    const Expr* element = &clause.args[side];
    if (clause.op == Op::And) find_definitions(*element, buffer, outer, found);
    while (element->op == Op::Convert && is_float(element->type)) element = element->args.data();
    const auto is_named = [&](const Expr* binder) {
      return std::ranges::any_of(element->args, [&](const Expr& index) { return names(index, *binder); });
    };
    if (clause.op == Op::Equal && element->op == Op::Read && element->symbol == buffer && is_float(element->type) &&
        std::ranges::all_of(outer.binders, is_named) && !has_infinity(clause))
      found.push_back({outer.binders, element, &clause.args[1 - side]});
  }
}

class GuardBuilder {
 public:
  explicit GuardBuilder(const Program& program) : program_(program), frame_(program.frame) {
    ir::Kernel& kernel = guard_.kernel = frame_;
    kernel.files.emplace_back("claims");
    kernel.postconditions.clear();
    kernel.grid = kernel.block = {exact(1), exact(1), exact(1)};
    // The guard only looks at buffers, and sees them as they were when the program started.
    for (ir::Symbol& symbol : kernel.symbols) symbol.direction = ir::Direction::In;
  }

  Guard build(size_t first, size_t count, size_t most_lenders) && {
    guard_.lenders = lenders(program_, first, count, most_lenders);
    if (!guard_.lenders.empty()) idle_ = add_argument({.name = "idle", .space = ir::Space::Scalar});
    for (const size_t index : guard_.lenders) {
      state_contract(index);
      state_facts();
    }
    for (size_t index = first; index < first + count; ++index) state_contract(index);
    ir::validate(guard_.kernel);
    return std::move(guard_);
  }

  Composition compose() && {
    bool reads_integers = false;
    for (const ir::Clause& clause : frame_.postconditions) {
      ir::walk(clause.condition, [&](const Expr& part) {
        reads_integers = reads_integers || (part.op == Op::Read && !is_float(part.type) &&
                                            last_writer(program_, part.symbol, program_.launches.size()));
      });
    }
    for (size_t index = 0; reads_integers && index < program_.launches.size(); ++index) {
      const ir::Kernel& kernel = program_.kernels[program_.launches[index].kernel];
      if (std::ranges::none_of(kernel.postconditions, [&](const ir::Clause& each) { return is_fact(kernel, each); }))
        continue;
      if (idle_ < 0) idle_ = add_argument({.name = "idle", .space = ir::Space::Scalar});
      guard_.lenders.insert(index);
      used_.insert(program_.launches[index].kernel);
      state_contract(index);
      state_facts();
    }
    composes_ = true;
    for (const ir::Clause& clause : frame_.postconditions) {
      Expr condition = after(clause.condition, program_.launches.size());
      if (idle_ >= 0) condition = unless_idle(std::move(condition));
      condition.span = clause.condition.span;
      guard_.kernel.postconditions.push_back({std::move(condition), clause.text});
    }
    ir::validate(guard_.kernel);
    Composition result = {std::move(guard_.kernel), std::move(used_)};
    for (const auto& [key, id] : stand_ins_) result.stand_ins.insert(id);
    return result;
  }

 private:
  Expr unless_idle(Expr condition) const {
    const Expr idle = {Op::Convert, Type::Exact, {{.op = Op::Read, .symbol = idle_}}};
    return test(Op::Or, test(Op::NotEqual, idle, exact(0)), std::move(condition));
  }

  // A specification of the frame, once so many launches have ended.
  Expr after(const Expr& e, size_t ended) {
    if (e.op == Op::Old) return after(e.args[0], 0);
    Expr result{e.op, e.type, {}, e.value, e.symbol, e.span};
    for (const Expr& arg : e.args) result.args.push_back(after(arg, ended));
    const std::optional<size_t> writer = e.op == Op::Read ? last_writer(program_, e.symbol, ended) : std::nullopt;
    if (!writer) return result;
    result.symbol = stand_in(e.symbol, *writer);
    if (guard_.kernel.symbols[result.symbol].shape != frame_.symbols[e.symbol].shape)
      throw ir::InvalidKernel("a result is written in another rank");
    return defined(result, e.symbol, *writer);
  }

  // An element of what the writer left in the buffer, by the writer's clauses wherever they define it.
  Expr defined(const Expr& read, SymbolId buffer, size_t writer) {
    constexpr size_t kMostNested = 64;
    if (!composes_ || defining_.size() == kMostNested || !defining_.emplace(buffer, writer).second) return read;
    const auto outer = std::tuple(index_, ended_, launch_, callee_, renamed_, given_);
    index_ = writer;
    ended_ = writer + 1;
    launch_ = &program_.launches[writer];
    callee_ = &program_.kernels[launch_->kernel];
    std::vector<Definition> definitions;
    for (const auto& [parameter, given] : launch_->buffers) {
      if (given != buffer || !has_own_rank(parameter)) continue;
      for (const ir::Clause& clause : callee_->postconditions)
        find_definitions(clause.condition, parameter, {}, definitions);
    }
    Expr result = read;
    for (const Definition& definition : definitions) {
      used_.insert(launch_->kernel);
      Expr applies = covers(definition, read.args), value = translated(*definition.value);
      if (value.type != read.type) value = {Op::Convert, read.type, {std::move(value)}};
      result = {Op::Select, read.type, {std::move(applies), std::move(value), std::move(result)}};
    }
    std::tie(index_, ended_, launch_, callee_, renamed_, given_) = outer;
    defining_.erase({buffer, writer});
    return result;
  }

  // Gives the definition's variables their values, and says when its element is the one at these indices.
  Expr covers(const Definition& definition, const std::vector<Expr>& indices) {
    const std::vector<Expr>& own = definition.element->args;
    Expr all = {.type = Type::Bool, .value = 1};
    const auto add = [&](Op op, Expr left, Expr right) {
      all = test(Op::And, std::move(all), test(op, std::move(left), std::move(right)));
    };
    given_.clear();
    for (const Expr* binder : definition.binders) {
      const auto named = std::ranges::find_if(own, [&](const Expr& index) { return names(index, *binder); });
      const Expr& value = given_[binder->symbol] = indices[named - own.begin()];
      add(Op::LessEqual, translated(binder->args[0]), value);
      add(Op::Less, value, translated(binder->args[1]));
    }
    for (size_t d = 0; d < own.size(); ++d) add(Op::Equal, translated(own[d]), indices[d]);
    return all;
  }

  // In the order of admission (ir.hpp), so that each part is well defined once the earlier ones hold.
  void state_contract(size_t index) {
    ended_ = index_ = index;
    launch_ = &program_.launches.at(index);
    callee_ = &program_.kernels[launch_->kernel];
    for (const auto& [id, value] : launch_->values) argument(callee_->symbols[id], value);
    preconditions(false);
    for (const auto& [id, given] : launch_->buffers) layout(callee_->symbols[id], frame_.symbols[given]);
    preconditions(true);
  }

  void state_facts() {
    ended_ = index_ + 1;
    // A result keeps the shape in which its facts speak of it.
    for (const auto& [id, given] : launch_->buffers) {
      if (has_own_rank(id) || last_writer(program_, given, ended_) != index_) continue;
      std::vector<Expr> shape = shape_of(id);
      guard_.kernel.symbols[stand_in(given, index_)].shape = std::move(shape);
    }
    for (const ir::Clause& clause : callee_->postconditions) {
      if (is_fact(*callee_, clause)) state(translated(clause.condition), "");
    }
  }

  // It is assumed of a lender, and claimed of any other launch.
  void state(Expr condition, std::string text) {
    Claim claim = std::exchange(next_, {});
    const bool is_assumed = guard_.lenders.contains(index_);
    // So the guard's example launch needs no contents that meet the facts.
    if (idle_ >= 0 && (is_assumed ? reads_buffer(guard_.kernel, condition) : !claim.writers.empty()))
      condition = unless_idle(std::move(condition));
    place(condition, {});
    if (!stated_.insert(ir::to_json(condition).dump()).second) return;
    if (is_assumed) {
      place(condition, frame_.span);
      return guard_.kernel.preconditions.push_back({std::move(condition)});
    }
    claim.text = std::move(text);
    guard_.claims.push_back(std::move(claim));
    const ir::Span span{static_cast<int>(frame_.files.size()), static_cast<int>(guard_.claims.size()), 1, 1};
    place(condition, span);
    guard_.kernel.body.push_back({.kind = ir::StmtKind::Assert, .values = {std::move(condition)}, .span = span});
  }

  std::string of_callee(const std::string& text) const { return in_ticks(text) + " of " + in_ticks(callee_->name); }

  void argument(const ir::Symbol& parameter, const Expr& value) {
    const std::string subject = of_callee(parameter.name) + ", here " + in_ticks(ir::text(frame_, value)) + ",";
    if (parameter.space == ir::Space::Size) {
      state(within(value, parameter.least_size(), ir::kMaxSize),
            subject + " lies in " + std::to_string(parameter.least_size()) + "..=" + std::to_string(ir::kMaxSize));
    } else if (value.type == Type::Exact) {
      state(within(value, lowest(parameter.type), highest(parameter.type)), subject + " fits its type");
    } else {
      state(test(Op::Or, test(Op::Equal, value, value), {.type = Type::Bool, .value = 1}), subject + " is defined");
    }
  }

  void preconditions(bool of_contents) {
    for (const ir::Clause& clause : callee_->preconditions) {
      if (reads_buffer(*callee_, clause.condition) != of_contents) continue;
      state(translated(clause.condition), of_callee("requires " + ir::text(*callee_, clause.condition)) + " holds");
    }
  }

  // The callee's buffer is the same elements at the same addresses as the one it is given.
  void layout(const ir::Symbol& parameter, const ir::Symbol& given) {
    const std::string text = in_ticks(given.name + ": " + type_text(frame_, given)) + " has the shape " +
                             of_callee(parameter.name + ": " + type_text(*callee_, parameter));
    const ir::Symbol wanted = translated(parameter);
    if (wanted.shape.size() != given.shape.size()) {
      for (const Expr& extent : wanted.shape) state(within(extent, 0, ir::kMaxBufferBytes), text);
      return state(test(Op::Equal, product(wanted.shape, 0), product(given.shape, 0)), text);
    }
    for (size_t d = 0; d < given.shape.size(); ++d) state(test(Op::Equal, wanted.shape[d], given.shape[d]), text);
    if (wanted.strides.empty() && given.strides.empty()) return;
    for (size_t d = 0; d < given.shape.size(); ++d) {
      state(test(Op::Equal, stride(wanted, d), stride(given, d)), text);
      if (given.strides.empty()) state(within(stride(given, d), 0, ir::kMaxBufferBytes), text);
    }
  }

  SymbolId add(ir::Symbol symbol) {
    symbol.span = {};
    guard_.kernel.symbols.push_back(std::move(symbol));
    return static_cast<SymbolId>(guard_.kernel.symbols.size() - 1);
  }

  SymbolId add_argument(ir::Symbol symbol) {
    while (std::ranges::count(guard_.kernel.symbols, symbol.name, &ir::Symbol::name) > 0) symbol.name += "_";
    return add(std::move(symbol));
  }

  // What a launch left in a buffer is a new buffer.
  SymbolId stand_in(SymbolId buffer, size_t writer) {
    const auto [entry, is_new] = stand_ins_.try_emplace({buffer, writer});
    if (is_new) entry->second = add_argument(guard_.kernel.symbols[buffer]);
    return entry->second;
  }

  bool has_own_rank(SymbolId parameter) const {
    return callee_->symbols[parameter].shape.size() == frame_.symbols[launch_->buffers.at(parameter)].shape.size();
  }

  std::vector<Expr> shape_of(SymbolId parameter) {
    std::vector<Expr> shape = translated(callee_->symbols[parameter]).shape;
    for (Expr& extent : shape) place(extent, frame_.span);
    return shape;
  }

  void count_nodes(const Expr& copy) {
    ir::walk(copy, [&](const Expr& /*part*/) { ++copied_; });
    if (copied_ > ir::kMaxNodes) throw ir::InvalidKernel("too many nodes");
  }

  // The element of the callee's buffer, as the launches that have ended left it.
  Expr element(SymbolId parameter, std::vector<Expr> indices) {
    const SymbolId given = launch_->buffers.at(parameter);
    Expr read{Op::Read, frame_.symbols[given].type, std::move(indices), 0, given};
    const std::optional<size_t> writer = last_writer(program_, given, ended_);
    if (writer) {
      read.symbol = stand_in(given, *writer);
      next_.writers.insert(*writer);
      next_.reads_floats = next_.reads_floats || is_float(read.type);
    }
    const std::vector<Expr> held = guard_.kernel.symbols[read.symbol].shape;
    if (!has_own_rank(parameter) || held.size() != read.args.size()) {
      if (const std::vector<Expr> seen = shape_of(parameter); seen != held) {
        read.args = reshaped(read.args, seen, held);
        count_nodes(read);
      }
    }
    return writer ? defined(read, given, *writer) : read;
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
      count_nodes(value);
      return value.type == e.type ? value : Expr{Op::Convert, e.type, {value}};
    }
    if (e.op == Op::Read && given_.contains(e.symbol)) {
      count_nodes(given_.at(e.symbol));
      return given_.at(e.symbol);
    }
    if (e.op == Op::Extent)
      return {Op::Convert, e.type, {translated(callee_->symbols[e.symbol].shape[e.value.get_ui()])}};
    if (e.op == Op::Old) {
      const size_t outer = std::exchange(ended_, index_);
      Expr at_launch = translated(e.args[0]);
      ended_ = outer;
      return at_launch;
    }
    Expr result{e.op, e.type, {}, e.value};
    count_nodes(result);
    if (is_binder(e.op)) renamed_[e.symbol] = add(callee_->symbols[e.symbol]);
    for (const Expr& arg : e.args) result.args.push_back(translated(arg));
    if (launch_->buffers.contains(e.symbol)) return element(e.symbol, std::move(result.args));
    if (e.symbol >= 0) result.symbol = renamed_.at(e.symbol);
    // An earlier claim has shown that the argument fits its type.
    const bool widens =
        e.op == Op::Convert && e.type == Type::Exact && is_argument(e.args[0]) && e.args[0].type != Type::Bool;
    return widens ? result.args[0].args[0] : result;
  }

  const Program& program_;
  const ir::Kernel& frame_;
  size_t index_ = 0;                // of the present launch
  const Launch* launch_ = nullptr;  // that one
  const ir::Kernel* callee_ = nullptr;
  size_t ended_ = 0;  // how many launches have, at the time that the present expression speaks of
  Guard guard_;
  Claim next_;                    // what has been read since the last one
  SymbolId idle_ = -1;            // unless this scalar is 0, nothing is assumed or claimed of results
  std::set<std::string> stated_;  // so that each is stated once
  std::map<std::pair<SymbolId, size_t>, SymbolId> stand_ins_;  // by buffer and writer
  std::map<SymbolId, SymbolId> renamed_;                       // from the callee's bound variables to the guard's
  int copied_ = 0;
  bool composes_ = false;
  std::set<size_t> used_;
  std::set<std::pair<SymbolId, size_t>> defining_;  // the results whose definitions are being put in
  std::map<SymbolId, Expr> given_;                  // the values of the innermost one's variables
};

}  // namespace

Guard guard(const Program& program, size_t first, size_t count, size_t most_lenders) {
  return GuardBuilder(program).build(first, count, most_lenders);
}

Composition composition(const Program& program) { return GuardBuilder(program).compose(); }

}  // namespace kv::program
