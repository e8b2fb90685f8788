#include "refute/counterexample/repair.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"
#include "execute/interpreter/steering.hpp"
#include "passes/rewrite/build.hpp"
#include "refute/counterexample/contents.hpp"

namespace kv::counterexample {
namespace {

constexpr int64_t kConditionSteps = 200, kProbeSteps = 1500;
constexpr size_t kCellsTried = 3;
constexpr int kValuesPaired = 4;

ir::Expr at_least(ir::Expr larger, ir::Expr smaller) {
  return {ir::Op::GreaterEqual, ir::Type::Bool, {std::move(larger), std::move(smaller)}};
}

ir::Expr exactly(const Integer& value) { return {ir::Op::Constant, ir::Type::Exact, {}, value}; }

}  // namespace

Repairer::Repairer(const ir::Kernel& kernel, const Features& features) : kernel_(kernel), features_(features) {
  const Equations& equations = features.equations;
  for (const ir::Expr& condition : conditions_on_arguments(kernel)) {
    ir::Expr expanded = equations.expanded(condition);
    const bool is_solved = expanded.op == ir::Op::Equal && ir::is_integer(expanded.args[0].type) &&
                           rewrite::same(expanded.args[0], expanded.args[1]);
    if (!is_solved) conditions_.push_back(std::move(expanded));
  }
  for (const auto& [id, value] : equations.definitions()) {
    const ir::Symbol& symbol = kernel.symbols[id];
    const bool is_size = symbol.space == ir::Space::Size;
    conditions_.push_back(at_least(value, exactly(is_size ? Integer(symbol.least_size()) : ir::lowest(symbol.type))));
    conditions_.push_back(at_least(exactly(is_size ? Integer(ir::kMaxSize) : ir::highest(symbol.type)), value));
  }
  for (const ir::Symbol& symbol : kernel.symbols) {
    if (symbol.space != ir::Space::Buffer) continue;
    for (const auto* exprs : {&symbol.shape, &symbol.strides}) {
      for (const ir::Expr& expr : *exprs) conditions_.push_back(at_least(equations.expanded(expr), exactly(0)));
    }
  }
}

// A condition with no value is a fault of the contract, and so as good as a launch that is admitted.
size_t Repairer::first_failure(const Trial& trial) {
  const interpreter::Launch launch{.arguments = trial.arguments};
  for (size_t i = 0; i < conditions_.size(); ++i) {
    steps_ += kConditionSteps;
    const std::optional<Integer> value = interpreter::evaluate(kernel_, launch, conditions_[i]);
    if (!value) break;
    if (*value == 0) return i;
  }
  return conditions_.size();
}

// Values for an argument that the parts of a failed condition suggest, nearest first.
std::vector<Bits> Repairer::replacements(const Trial& trial, const ir::Expr& condition, ir::SymbolId id) const {
  const ir::Type type = kernel_.symbols[id].type;
  if (ir::is_float(type)) return telling_values(kernel_, features_, trial, type);
  const interpreter::Launch launch{.arguments = trial.arguments};
  const Integer current = argument(kernel_, trial, id);
  std::set<Integer> parts, values = {0, current - 1, current + 1, current + 2, current + 3, current / 2, 2 * current};
  ir::walk(condition, [&](const ir::Expr& part) {
    if (part.type != ir::Type::Exact) return;
    if (const std::optional<Integer> value = interpreter::evaluate(kernel_, launch, part)) parts.insert(*value);
  });
  for (const Integer& part : parts) {
    values.insert({part - 1, part, part + 1});
    if (part > 1) values.insert({(current + part - 1) / part * part, current / part * part});
    for (const Integer& other : parts) {
      if (parts.size() > 8) break;
      values.insert(current + part - other);
      if (other > 1) values.insert({part / other, (part - 1) / other, part / other + 1});
      if (other > 0) values.insert(current * (part - 1) / other);
    }
  }
  std::vector<Integer> nearest(values.begin(), values.end());
  // A positive value stays so if it can: 0 is a multiple of everything, and is seldom what a clause is after.
  std::ranges::stable_sort(nearest, {}, [&](const Integer& value) {
    return std::pair(current > 0 && value <= 0, Integer(abs(value - current)));
  });
  std::vector<Bits> bits;
  Trial scratch;
  for (const Integer& value : nearest) {
    set_argument(kernel_, scratch, id, value);
    bits.push_back(scratch.arguments[id]);
  }
  return bits;
}

bool Repairer::fit_arguments(Trial& trial, ir::SymbolId pinned) {
  if (!fit_one_by_one(trial, pinned) && !fit_in_pairs(trial, pinned)) return false;
  const interpreter::Launch launch{.arguments = trial.arguments};
  for (const auto& [id, definition] : features_.equations.definitions()) {
    steps_ += kConditionSteps;
    set_argument(kernel_, trial, id, interpreter::evaluate(kernel_, launch, definition).value_or(0));
  }
  return true;
}

bool Repairer::fit_one_by_one(Trial& trial, ir::SymbolId pinned) {
  size_t failure = first_failure(trial);
  const auto improve = [&] {
    const ir::Expr& condition = conditions_[failure];
    for (const ir::SymbolId id : interpreter::symbols_in(condition)) {
      if (id == pinned) continue;
      const Bits before = trial.arguments.at(id);
      for (const Bits value : replacements(trial, condition, id)) {
        trial.arguments[id] = value;
        if (const size_t next = first_failure(trial); next > failure) {
          failure = next;
          return true;
        }
      }
      trial.arguments[id] = before;
    }
    return false;
  };
  while (failure < conditions_.size()) {
    if (!improve()) return false;
  }
  return true;
}

// For arguments that are tied together: meets the failed condition with one, and then the earlier ones with the others.
bool Repairer::fit_in_pairs(Trial& trial, ir::SymbolId pinned) {
  const size_t failure = first_failure(trial);
  if (failure == conditions_.size()) return true;
  for (const ir::SymbolId id : interpreter::symbols_in(conditions_[failure])) {
    int tries = id == pinned ? 0 : kValuesPaired;
    for (const Bits value : replacements(trial, conditions_[failure], id)) {
      Trial changed = trial;
      changed.arguments[id] = value;
      steps_ += kConditionSteps;
      if (interpreter::evaluate(kernel_, {.arguments = changed.arguments}, conditions_[failure]) == 0) continue;
      if (tries-- == 0) break;
      fit_one_by_one(changed, id);
      if (first_failure(changed) <= failure || (pinned >= 0 && changed.arguments[pinned] != trial.arguments[pinned]))
        continue;
      trial = std::move(changed);
      return fit_arguments(trial, pinned);
    }
  }
  return false;
}

Repairer::Progress Repairer::probe(const Trial& trial, int64_t max_steps) {
  Progress progress;
  interpreter::Launch launch{.arguments = trial.arguments};
  for (const auto& entry : trial.fillings) {
    launch.buffers[entry.first].fill = [&](int64_t offset) {
      ++progress.reads;
      progress.last_cells.insert(progress.last_cells.begin(), {entry.first, offset});
      if (progress.last_cells.size() > kCellsTried) progress.last_cells.pop_back();
      return entry.second.at(kernel_.symbols[entry.first].type, offset);
    };
  }
  const interpreter::Admission admission = admit(kernel_, launch, {.max_steps = max_steps});
  steps_ += admission.steps + kProbeSteps;
  progress.clause = admission.out_of_steps ? -1
                    : admission.refusal    ? admission.refusal->clause
                                           : static_cast<int>(kernel_.preconditions.size());
  return progress;
}

// Finds one change that takes the contract further: to a whole pattern if that is enough, and else to one cell.
bool Repairer::advance(Trial& trial, Progress& progress, int64_t end) {
  const auto attempt = [&](ir::SymbolId id, Filling changed, bool whole_clause) {
    if (steps_ > end || changed == trial.fillings[id]) return false;
    std::swap(trial.fillings[id], changed);
    Progress next = probe(trial, end - steps_);
    if (whole_clause ? next.clause > progress.clause : next.beats(progress)) {
      progress = std::move(next);
      return true;
    }
    std::swap(trial.fillings[id], changed);
    return false;
  };
  const auto suspects = progress.last_cells;
  for (const bool one_cell : {false, true}) {
    for (const auto& [id, offset] : suspects) {
      const ir::Type type = kernel_.symbols[id].type;
      const Filling filling = trial.fillings[id];
      std::vector<Bits> values = telling_values(kernel_, features_, trial, type);
      if (offset > 0) values.push_back(filling.at(type, offset - 1));
      for (const Bits value : values) {
        Filling changed = filling;
        (one_cell ? changed.cells[offset] : changed.cycle[offset % changed.cycle.size()]) = value;
        changed.counting = changed.counting && one_cell;
        if (attempt(id, std::move(changed), !one_cell && filling.cycle.size() == 1)) return true;
      }
      if (!one_cell && attempt(id, {.counting = true, .cells = filling.cells}, true)) return true;
    }
  }
  return false;
}

bool Repairer::fit_contents(Trial& trial, int64_t max_steps) {
  bool constrained = false;
  for (const ir::Clause& clause : kernel_.preconditions) {
    for (const ir::SymbolId id : interpreter::symbols_in(clause.condition)) {
      if (kernel_.symbols[id].space != ir::Space::Buffer) continue;
      trial.fillings.try_emplace(id);
      constrained = true;
    }
  }
  if (!constrained) return true;
  const int64_t end = steps_ + max_steps;
  Progress progress = probe(trial, max_steps);
  while (progress.clause < std::ssize(kernel_.preconditions)) {
    if (progress.clause < 0 || !advance(trial, progress, end)) return false;
  }
  return true;
}

}  // namespace kv::counterexample
