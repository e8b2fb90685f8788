// The program's clauses, with those of its kernels put in for what the launches leave.
#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"
#include "checker/program/definitions.hpp"
#include "checker/program/facts.hpp"
#include "checker/program/guard_builder.hpp"
#include "checker/program/rules.hpp"

namespace kv::program {
namespace {

using ir::Expr;
using ir::Op;
using ir::SymbolId;

class Composer {
 public:
  explicit Composer(const Program& program)
      : program_(program), frame_(program.frame), builder_(program), finiteness_(program) {}

  Composition compose() && {
    if (reads_integers()) lend_facts();
    builder_.result = [this](const Expr& read, SymbolId buffer, size_t writer) {
      return defined(read, buffer, writer);
    };
    ir::Kernel& kernel = builder_.guard.kernel;
    for (const ir::Clause& clause : frame_.postconditions) {
      Expr condition = builder_.unless_idle(after(clause.condition, program_.launches.size()));
      condition.span = clause.condition.span;
      kernel.postconditions.push_back({std::move(condition), clause.text});
    }
    ir::validate(kernel);
    used_.merge(finiteness_.used);
    Composition result = {std::move(kernel), std::move(used_)};
    for (const auto& [key, id] : builder_.stand_ins) result.stand_ins.insert(id);
    return result;
  }

 private:
  bool reads_integers() const {
    bool found = false;
    for (const ir::Clause& clause : frame_.postconditions) {
      ir::walk(clause.condition, [&](const Expr& part) {
        found = found || (part.op == Op::Read && !is_float(part.type) &&
                          last_writer(program_, part.symbol, program_.launches.size()));
      });
    }
    return found;
  }

  // These facts are proved over the reals, so they too need finite inputs.
  void lend_facts() {
    for (size_t index = 0; index < program_.launches.size(); ++index) {
      const ir::Kernel& kernel = program_.kernels[program_.launches[index].kernel];
      if (std::ranges::none_of(kernel.postconditions, [&](const ir::Clause& each) { return is_fact(kernel, each); }) ||
          !finiteness_.has_finite_inputs(index))
        continue;
      used_.insert(program_.launches[index].kernel);
      builder_.lend(index);
    }
  }

  // A specification of the frame, once so many launches have ended.
  Expr after(const Expr& e, size_t ended) {
    if (e.op == Op::Old) return after(e.args[0], 0);
    Expr result{e.op, e.type, {}, e.value, e.symbol, e.span};
    for (const Expr& arg : e.args) result.args.push_back(after(arg, ended));
    const std::optional<size_t> writer = e.op == Op::Read ? last_writer(program_, e.symbol, ended) : std::nullopt;
    if (!writer) return result;
    result.symbol = builder_.stand_in(e.symbol, *writer);
    if (builder_.guard.kernel.symbols[result.symbol].shape != frame_.symbols[e.symbol].shape)
      throw ir::InvalidKernel("a result is written in another rank");
    return defined(result, e.symbol, *writer);
  }

  // An element of what the writer left in the buffer, by the writer's clauses wherever they define it.
  Expr defined(const Expr& read, SymbolId buffer, size_t writer) {
    constexpr size_t kMostNested = 64;
    const Scope scope(program_, writer, writer + 1);
    if (is_float(read.type) && !finiteness_.leaves_finite(buffer, writer)) {
      throw ir::InvalidKernel(finiteness_.has_finite_inputs(writer)
                                  ? in_ticks(scope.callee.name) + " may leave an infinity or a NaN in " +
                                        in_ticks(frame_.symbols[buffer].name) + ", since no clause defines all of it"
                                  : in_ticks(scope.callee.name) + " may be given an infinity or a NaN");
    }
    if (defining_.size() == kMostNested || !defining_.emplace(buffer, writer).second) return read;
    Expr result = read;
    for (const auto& [parameter, given] : scope.launch.buffers) {
      if (given != buffer || !builder_.has_own_rank(scope, parameter)) continue;
      for (const Definition& definition : definitions(scope.callee, parameter)) {
        used_.insert(scope.launch.kernel);
        result = put_in(scope, definition, read, std::move(result));
      }
    }
    defining_.erase({buffer, writer});
    return result;
  }

  // The definition's value if its element is the one that is read.
  Expr put_in(Scope scope, const Definition& definition, const Expr& read, Expr otherwise) {
    Expr applies = {.type = ir::Type::Bool, .value = 1};
    const auto add = [&](Op op, Expr left, Expr right) {
      applies = test(Op::And, std::move(applies), test(op, std::move(left), std::move(right)));
    };
    for (const Expr* binder : definition.binders) {
      const Expr& index = read.args[definition.dimension_of(*binder)];
      scope.given[binder->symbol] = index;
      add(Op::LessEqual, builder_.translated(scope, binder->args[0]), index);
      add(Op::Less, index, builder_.translated(scope, binder->args[1]));
    }
    for (size_t d = 0; d < read.args.size(); ++d)
      add(Op::Equal, builder_.translated(scope, definition.element->args[d]), read.args[d]);
    Expr value = builder_.translated(scope, *definition.value);
    if (value.type != read.type) value = {Op::Convert, read.type, {std::move(value)}};
    return {Op::Select, read.type, {std::move(applies), std::move(value), std::move(otherwise)}};
  }

  const Program& program_;
  const ir::Kernel& frame_;
  GuardBuilder builder_;
  Finiteness finiteness_;
  std::set<size_t> used_;
  std::set<std::pair<SymbolId, size_t>> defining_;  // the results whose definitions are being put in
};

}  // namespace

Composition composition(const Program& program) { return Composer(program).compose(); }

}  // namespace kv::program
