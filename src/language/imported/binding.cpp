#include "language/imported/binding.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "language/imported/memory.hpp"
#include "language/imported/ownership.hpp"
#include "language/imported/pipelines.hpp"
#include "language/lifted/renumbering.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/simplify/simplify.hpp"
#include "passes/source/source.hpp"

namespace kv::imported {
namespace {

// Up to the last that the kernel reads, and at least one.
size_t axes_read(const ir::Kernel& kernel, ir::Op index, ir::Op extent) {
  size_t axes = 1;
  ir::walk_operands(kernel.body, [&](const ir::Expr& operand) {
    ir::walk(operand, [&](const ir::Expr& part) {
      if (part.op == index || part.op == extent) axes = std::max(axes, part.value.get_ui() + 1);
    });
  });
  return axes;
}

std::string draft(std::optional<Dimensions>& extents, size_t axes, int extent) {
  extents = {number(extent), number(axes > 1 ? extent : 1), number(axes > 2 ? extent : 1)};
  return fmt::to_string(fmt::join(std::vector(axes, extent), ", "));
}

void choose_launch(Frame& frame, const Choice& choice, Bound& bound) {
  if (frame.host) {
    frame.kernel.grid = choice.host_prevails ? frame.host->grid : frame.grid();
    frame.kernel.block = choice.host_prevails ? frame.host->block : frame.block();
    return;
  }
  if (!frame.contract.grid) {
    bound.drafted_grid = draft(frame.contract.grid, axes_read(frame.kernel, ir::Op::BlockIdx, ir::Op::GridDim), 4);
  }
  if (!frame.contract.block) {
    const size_t axes = axes_read(frame.kernel, ir::Op::ThreadIdx, ir::Op::BlockDim);
    bound.drafted_block = draft(frame.contract.block, axes, std::array{256, 16, 8}.at(axes - 1));
  }
  frame.kernel.grid = frame.grid();
  frame.kernel.block = frame.block();
}

// Puts in the arguments that a precondition fixes.
class Pins : public rewrite::Mutator {
 public:
  ir::Expr expr(const ir::Expr& old) override {
    return rewritten(old, [&](ir::Expr part) {
      const auto found = part.op == ir::Op::Read ? values_.find(part.symbol) : values_.end();
      return found == values_.end() ? std::move(part) : rewrite::constant(part.type, found->second, part.span);
    });
  }

  void run(ir::Kernel& kernel) {
    std::vector<ir::Clause> clauses;
    for (ir::Clause& clause : std::exchange(kernel.preconditions, {})) {
      ir::Expr condition = expr(clause.condition);
      if (rewrite::is_constant(condition, 1)) continue;
      learn(kernel, condition);
      if (!rewrite::is_constant(condition)) clause.condition = std::move(condition);
      clauses.push_back(std::move(clause));
    }
    if (!values_.empty()) apply(kernel);
    kernel.preconditions = std::move(clauses);
  }

 private:
  void learn(const ir::Kernel& kernel, const ir::Expr& condition) {
    for (size_t side = 0; side < 2 && condition.op == ir::Op::Equal; ++side) {
      const ir::SymbolId id = bare_symbol(condition.args[side]);
      const ir::Expr& value = condition.args[1 - side];
      if (id < 0 || !rewrite::is_constant(value) || ir::is_float(value.type)) continue;
      if (rewrite::fits(value.value, kernel.symbols[id].type)) values_[id] = value.value;
    }
  }

  std::map<ir::SymbolId, Integer> values_;
};

// Without the host's unknowns and conditions that have no bearing on the kernel.
void add_preconditions(Frame& frame, Premises& premises, const std::vector<ir::Clause>& stated, Bound& bound) {
  ir::Kernel& kernel = frame.kernel;
  std::set<ir::SymbolId> wanted = used_symbols(kernel.body);
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const lifted::Origin* origin = frame.origin(id);
    if (kernel.symbols[id].space != ir::Space::Scalar || (origin != nullptr && !origin->is_placeholder()))
      wanted.insert(id);
    for (const ir::Expr& stride : kernel.symbols[id].strides) wanted.merge(symbols_in(stride));
    for (const ir::Expr& extent : kernel.symbols[id].shape) wanted.merge(symbols_in(extent));
  }
  for (const Dimensions* extents : {&kernel.grid, &kernel.block}) {
    for (const ir::Expr& extent : *extents) wanted.merge(symbols_in(extent));
  }
  for (const ir::Clause& clause : stated) wanted.merge(symbols_in(clause.condition));
  keep_linked(premises.conditions, wanted);

  for (const ir::Expr& condition : premises.conditions) kernel.preconditions.push_back({condition, ""});
  kernel.preconditions.insert(kernel.preconditions.end(), stated.begin(), stated.end());
  for (const ir::Expr& condition : frame.hoisted.asserted) {
    kernel.preconditions.push_back({in_launch(condition, kernel.grid, kernel.block), ""});
    bound.assertion_places.insert(condition.span);
  }
  for (ir::Clause clause : frame.contract.postconditions) {
    clause.condition = in_launch(clause.condition, kernel.grid, kernel.block);
    kernel.postconditions.push_back(std::move(clause));
  }
  lifted::Renumbering(kernel.symbols, [&](ir::SymbolId id) { return wanted.contains(id); }).apply(kernel);
  for (ir::Clause& clause : kernel.preconditions) {
    if (clause.text.empty()) clause.text = source::text(kernel, clause.condition);
  }
}

// In the body or in a clause.
std::set<ir::SymbolId> named_symbols(const ir::Kernel& kernel) {
  std::set<ir::SymbolId> used = used_symbols(kernel.body);
  for (const auto* clauses : {&kernel.preconditions, &kernel.postconditions}) {
    for (const ir::Clause& clause : *clauses) used.merge(symbols_in(clause.condition));
  }
  return used;
}

void note_unsized(const Unsized& unsized, const Options& options, Bound& bound) {
  ir::Kernel& kernel = bound.kernel;
  const std::set<ir::SymbolId> used = named_symbols(kernel);
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Symbol symbol = kernel.symbols[id];
    const auto found = ir::is_memory(symbol) ? unsized.find(symbol.name) : unsized.end();
    if (found == unsized.end()) continue;
    if (used.contains(id)) {
      bound.unsized.push_back(symbol.name);
      bound.missing_clauses += found->second;
    }
    if (symbol.space != ir::Space::Buffer) continue;
    if (!used.contains(id)) {
      kernel.symbols[id].shape = {number(0)};
    } else if (options.drafts_extents) {
      const ir::SymbolId size = add_symbol(kernel, {.name = symbol.name + "_SIZE", .space = ir::Space::Size});
      kernel.symbols[id].shape = {value_of(kernel, size)};
    }
  }
}

// The variable of a clause that was left out must go too.
void drop_unbound_variables(ir::Kernel& kernel) {
  const std::set<ir::SymbolId> used = named_symbols(kernel);
  lifted::Renumbering(kernel.symbols, [&](ir::SymbolId id) {
    return kernel.symbols[id].space != ir::Space::Bound || used.contains(id);
  }).apply(kernel);
}

void make_plain(ir::Kernel& kernel, const Options& options, const Choice& choice) {
  Pins().run(kernel);
  drop_unbound_variables(kernel);
  ir::validate(kernel);
  simplify::simplify(kernel, options.only);
  if (!options.checks(Property::Ensures) && !choice.is_for_reading) simplify::slice(kernel, options.only);
  ir::validate(kernel);
}

}  // namespace

Bound bind(const Kernel& kernel, const Choice& choice) {
  const ir::Kernel& generic = kernel.lifted.kernel;
  Bound bound{
      .kernel = {.name = generic.name, .settings = generic.settings, .target = generic.target, .span = generic.span},
      .obstacle = kernel.lifted.obstacle,
      .choice = choice};
  if (bound.obstacle) return bound;
  Frame frame(kernel, choice.launch);
  bound.obstacle = frame.contract.obstacle ? frame.contract.obstacle : find_misaligned_slot(frame);
  if (bound.obstacle) return bound;

  choose_launch(frame, choice, bound);
  count_whole_blocks(frame.kernel);
  bound.terms.assign(kernel.lifted.terms.begin(), kernel.lifted.terms.end());
  const auto is_on_contents = [&](const ir::Clause& each) { return ir::reads_buffer(frame.kernel, each.condition); };
  if (!kernel.lifted.launches.empty() && std::ranges::any_of(frame.contract.preconditions, is_on_contents))
    bound.terms.emplace_back("the host fills the buffers as the `requires` say");
  bound.contract_places = frame.contract_places();
  if (choice.host_prevails) {
    frame.contract.grid.reset();
    frame.contract.block.reset();
  }
  if (!choice.is_for_reading) rehearse_restricted_accesses(frame, bound);
  if (bound.obstacle) return bound;
  Premises premises = frame.host ? frame.host->path : Premises{};
  frame.assume_it_runs(premises);
  for (const auto& [id, map] : frame.maps) {
    // There is no other map. The claims on a launch show that its own were made.
    premises.add(frame.in_launch(map.is_within_limits()), frame.kernel.symbols[id].span);
  }
  const Unsized unsized = bind_memory(frame, choice, premises, bound);
  if (bound.obstacle) return bound;
  add_preconditions(frame, premises, frame.requirements(), bound);
  try {
    make_plain(frame.kernel, kernel.options, choice);
  } catch (const ir::InvalidKernel& error) {
    bound.obstacle =
        obstacle_at(generic.span, fmt::format("`{}` cannot be translated: {}", generic.name, error.what()));
    return bound;
  }
  bound.kernel = std::move(frame.kernel);
  if (Comment(kernel.comment).is_unbounded)
    rewrite::mark_unbounded(bound.kernel.body, [](const ir::Stmt&) { return true; });
  note_unsized(unsized, kernel.options, bound);

  const bool is_unmodelled = std::ranges::any_of(kernel.lifted.origins, [](const auto& entry) {
    using Kind = lifted::Origin::Kind;
    return entry.second.kind == Kind::Arbitrary || entry.second.kind == Kind::Indirect;
  });
  bound.has_arbitrary_values = bound.has_arbitrary_values || is_unmodelled;
  if (is_unmodelled && !bound.kernel.postconditions.empty()) {
    bound.why_no_ensures = "`" + generic.name + "` reads a texture, a clock or another value that is not modelled";
  }
  if (!bound.indirect.empty()) {
    bound.terms.push_back("`" + bound.indirect +
                          "` is all that pointers kept in memory reach, and overlaps no argument");
  }
  return bound;
}

bool states_launch(const Kernel& kernel) {
  const Comment comment(kernel.comment);
  return !(kernel.options.grid.empty() && comment.grid.empty()) &&
         !(kernel.options.block.empty() && comment.block.empty());
}

lifted::Launch any_launch(const Kernel& kernel) {
  const ir::Kernel& generic = kernel.lifted.kernel;
  lifted::Launch launch{.site = generic.span};
  const auto unknown = [&](const std::string& name) {
    launch.unknowns.push_back({.name = name, .space = ir::Space::Scalar, .span = generic.span});
    const auto id = static_cast<ir::SymbolId>(launch.unknowns.size()) - 1;
    return rewrite::convert({.op = ir::Op::Read, .symbol = id}, ir::Type::Exact);
  };
  const size_t grid_axes = axes_read(generic, ir::Op::BlockIdx, ir::Op::GridDim);
  const size_t block_axes = axes_read(generic, ir::Op::ThreadIdx, ir::Op::BlockDim);
  for (size_t axis = 0; axis < 3; ++axis) {
    launch.grid[axis] = axis < grid_axes ? unknown(std::string("grid_") + "xyz"[axis]) : number(1);
    launch.block[axis] = axis < block_axes ? unknown(std::string("block_") + "xyz"[axis]) : number(1);
  }
  launch.shared_bytes = unknown("shared_bytes");
  return launch;
}

Diagnostic obstacle_at(const ir::Span& span, std::string message) {
  return {
      .kind = Diagnostic::Kind::Unknown, .code = Cause::Import, .message = std::move(message), .labels = {{span, ""}}};
}

}  // namespace kv::imported
