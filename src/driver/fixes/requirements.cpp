// `requires` clauses that shut out the faulty launches and as few others as a simple clause can.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "checker/ir/query.hpp"
#include "driver/fixes/candidates.hpp"
#include "driver/fixes/precondition.hpp"
#include "driver/fixes/probe.hpp"

namespace kv::fixes {
namespace {

constexpr int kLargestLowerBound = 2048;
constexpr int kLargestMultiple = 1024;

void require(const Outline& outline, const std::string& condition, Candidates& found,
             std::optional<Arguments> edge = {}) {
  const Fix fix{"add `requires " + condition + "`", outline.add_clause("requires " + condition), Fix::Kind::Requires,
                condition};
  found.push_back({fix, std::move(edge)});
}

// The fault's launch with one argument changed.
Arguments with(Arguments arguments, const std::string& name, const Integer& value) {
  arguments[name] = value;
  return arguments;
}

bool is_size(const Outline& outline, const std::string& name) {
  return std::ranges::any_of(outline.compiled().symbols, [&](const ir::Symbol& symbol) {
    return symbol.space == ir::Space::Size && symbol.name == name;
  });
}

// The value next to `sound` on the way to `faulty` is faulty, if `is_faulty` changes only once between them.
Integer last_sound_value(Integer sound, Integer faulty, const std::function<bool(const Integer&)>& is_faulty) {
  while (abs(faulty - sound) > 1) {
    const Integer middle = (sound + faulty) / 2;
    (is_faulty(middle) ? faulty : sound) = middle;
  }
  return sound;
}

}  // namespace

void require_launch_limits(const Outline& outline, const Diagnostic& /*finding*/, Candidates& found) {
  std::vector<std::string> limits;
  for (const syntax::Clause& clause : outline.kernel().signature.clauses) {
    const bool is_grid = clause.kind == syntax::Clause::Kind::Grid;
    if (!is_grid && clause.kind != syntax::Clause::Kind::Block) continue;
    for (size_t axis = 0; axis < clause.values.size(); ++axis) {
      const ir::Expr& extent = (is_grid ? outline.compiled().grid : outline.compiled().block).at(axis);
      if (extent.op == ir::Op::Constant) continue;
      limits.push_back(fmt::format("{} <= {}", outline.operand(clause.values[axis]),
                                   (is_grid ? ir::kMaxGrid : ir::kMaxBlock).at(axis)));
    }
  }
  std::ranges::reverse(limits);  // the x axis of the grid is the least likely to be at fault
  for (const std::string& limit : limits) require(outline, limit, found);
  if (limits.size() > 1) require(outline, fmt::to_string(fmt::join(limits, " && ")), found);
}

void require_small_buffers(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  const syntax::Expr* access = outline.access(finding.span());
  std::vector<std::string> own, all;
  for (const syntax::Parameter& parameter : outline.kernel().signature.parameters) {
    for (const syntax::Expr& extent : parameter.type.shape) {
      const std::string text = outline.operand(extent);
      if (extent.kind != syntax::ExprKind::Binary || std::ranges::count(all, text) > 0) continue;
      all.push_back(text);
      if (access && access->name.text == parameter.name.text) own.push_back(text);
    }
  }
  // The last index is one less than the extent.
  const auto bound = [&](const std::vector<std::string>& extents) {
    require(outline, fmt::format("{} <= 1 << 31", fmt::join(extents, " <= 1 << 31 && ")), found);
  };
  if (!own.empty()) bound(own);
  if (all != own) bound(all);
}

void require_valid_contents(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  const syntax::Expr* access = outline.access(finding.span());
  const std::vector<syntax::Expr>* shape = access ? outline.shape(access->name.text) : nullptr;
  for (size_t axis = 0; shape && axis < std::min(shape->size(), access->args.size()); ++axis) {
    const syntax::Expr* index = &access->args[axis];
    for (const auto& statement : outline.statements()) {
      const bool defines = statement->is(syntax::StmtKind::Let) && statement->syntax->name.text == index->name.text;
      if (index->kind == syntax::ExprKind::Name && defines) index = &statement->syntax->values.at(0);
    }
    const std::vector<syntax::Expr>* table = outline.shape(index->name.text);
    if (index->kind != syntax::ExprKind::Index || !table || table->size() != 1) continue;
    const std::string every = fmt::format("forall each in 0..{}: ", outline.text(table->front()));
    const std::string lower = fmt::format("{}[each] >= 0", index->name.text);
    const std::string upper = fmt::format("{}[each] < {}", index->name.text, outline.operand((*shape)[axis]));
    for (const std::string& condition : {lower, upper, fmt::format("{} && {}", lower, upper)}) {
      require(outline, every + condition, found);
    }
  }
}

void require_multiples(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  std::set<Integer> divisors;
  const auto note = [&](const ir::Expr& expr) {
    if (expr.op == ir::Op::Constant && ir::is_integer(expr.type)) divisors.insert(expr.value);
  };
  for (const ir::Expr& extent : outline.compiled().block) note(extent);
  for (const ir::Expr& extent : outline.compiled().grid) ir::walk(extent, note);
  ir::walk(outline.compiled().body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == ir::StmtKind::For) note(stmt.values.at(2));
    if (stmt.target) divisors.insert(stmt.target->width);
  });
  const Arguments fault = arguments_of(finding);
  for (const Integer& divisor : divisors) {
    for (const auto& [name, value] : fault) {
      if (divisor < 2 || divisor > kLargestMultiple || value % divisor == 0) continue;
      require(outline, fmt::format("{} % {} == 0", name, divisor.get_str()), found, with(fault, name, divisor));
      found.back().fix.description += kRaggedEdge;
    }
  }
}

void require_bounds(const Outline& outline, const Diagnostic& finding, Candidates& found) {
  const Arguments fault = arguments_of(finding);
  const interpreter::Interpreter kernel(outline.compiled());
  Candidates constant;
  for (const auto& argument : fault) {
    const std::string& name = argument.first;
    const Integer& value = argument.second;
    for (const auto& [other, other_value] : fault) {
      if (other == name || value < other_value || !is_size(outline, other)) continue;
      if (value > other_value)
        require(outline, fmt::format("{} <= {}", name, other), found, with(fault, name, other_value));
      if (!is_size(outline, name)) {
        require(outline, fmt::format("{} < {}", name, other), found, with(fault, name, other_value - 1));
        require(outline, fmt::format("0 <= {0} && {0} < {1}", name, other), found, with(fault, name, 0));
      }
    }
    const auto status = [&](const Integer& tried) { return probe(kernel, with(fault, name, tried)); };
    const auto is_faulty = [&](const Integer& tried) { return status(tried) == interpreter::Status::Faulted; };
    // The fault's launch has been shrunk, so the bound is usually next to it. A size held to 1 is no size.
    if (value > 2 && !is_faulty(1)) {
      const Integer most = is_faulty(value - 1) ? last_sound_value(1, value - 1, is_faulty) : Integer(value - 1);
      if (most > 1) require(outline, fmt::format("{} <= {}", name, most.get_str()), constant, with(fault, name, most));
    }
    if (value == 0) require(outline, name + " != 0", constant, with(fault, name, -1));
    if (value > kLargestLowerBound) continue;
    Integer sound = value < 0 ? Integer(0) : Integer(value + 1);
    while (sound <= kLargestLowerBound && is_faulty(sound)) sound = sound * 2 + 1;
    if (sound > kLargestLowerBound || status(sound) != interpreter::Status::Finished) continue;
    const Integer least = last_sound_value(sound, value, is_faulty);
    require(outline, fmt::format("{} >= {}", name, least.get_str()), constant, with(fault, name, least + 1));
  }
  found.insert(found.end(), constant.begin(), constant.end());
}

}  // namespace kv::fixes
