#include "checker/safety/model.hpp"

#include <algorithm>

#include "checker/ir/query.hpp"
#include "checker/safety/contents.hpp"
#include "checker/safety/execution.hpp"
#include "checker/safety/protocol.hpp"
#include "checker/safety/register_pool.hpp"
#include "checker/safety/relations.hpp"

namespace kv::checker {
namespace {

void check_hint(const Loop& loop) {
  if (!loop.uniformity_holds) throw BadHint("a value that is called uniform depends on the thread");
  if (!loop.hint) return;
  if (loop.hint->variables.size() > loop.variables.size()) throw BadHint("a hint names a variable that its loop lacks");
  if (loop.hint->uniform_exit && !loop.has_open_exit) throw BadHint("a hint names an exit that its loop lacks");
  if (loop.hint->measure && (!loop.ending || loop.declared_measure)) throw BadHint("a hint gives a needless measure");
  logic::AtomWalk look([](logic::Atom atom) {
    if (atom->function.tells_progress()) throw BadHint("a hint speaks of how far the run has got");
    return true;
  });
  for (const Formula invariant : loop.hint->invariants) look(invariant);
  if (loop.hint->measure) look(loop.hint->measure);
}

}  // namespace

std::vector<Term> Coordinates::flat() const {
  std::vector<Term> all(block.begin(), block.end());
  all.insert(all.end(), thread.begin(), thread.end());
  all.insert(all.end(), iterations.begin(), iterations.end());
  return all;
}

Coordinates Model::coordinates(const std::vector<int>& enclosing_loops) const {
  Coordinates at = self;
  for (const int loop : enclosing_loops) at.iterations.push_back(loops[loop].iteration);
  return at;
}

std::vector<Term> Model::arguments(const Coordinates& at) const {
  const std::vector<Term> own = self.flat(), given = at.flat();
  std::vector<Term> kept;
  for (size_t i = 0; i < given.size(); ++i) {
    if (i >= own.size() || !own[i].is_constant()) kept.push_back(given[i]);
  }
  return kept;
}

std::map<Property, int> Model::obligation_counts() const {
  std::map<Property, int> counts;
  if (evident_races > 0) counts[Property::Race] = evident_races;
  for (const Obligation& obligation : obligations) ++counts[obligation.property];
  return counts;
}

std::vector<const ir::Stmt*> statements_of(const ir::Kernel& kernel) {
  std::vector<const ir::Stmt*> all = {nullptr};
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) { all.push_back(&stmt); });
  return all;
}

Model derive(const ir::Kernel& kernel, logic::Store& store, const HintSource& hints, const ValueHints& values) {
  Model model = Execution(kernel, store, hints, values).run();
  std::ranges::for_each(model.loops, check_hint);
  require_protocol(model);
  require_registers(model);
  add_relations(model);
  require_memory_hints(model);
  std::map<std::pair<StatementId, Property>, int> counts;
  for (Obligation& each : model.obligations) each.ordinal = counts[{each.statement, each.property}]++;
  return model;
}

Model derive(const ir::Kernel& kernel, logic::Store& store, const Hints& hints, const ValueHints& values) {
  size_t used = 0;
  Model model = derive(
      kernel, store,
      [&](StatementId statement, int, const Rehearsal&) {
        const auto found = hints.find(statement);
        if (found == hints.end()) return LoopHint{};
        ++used;
        return found->second;
      },
      values);
  if (used != hints.size()) throw BadHint("a hint is for a statement that takes none");
  return model;
}

}  // namespace kv::checker
