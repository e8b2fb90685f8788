#include "driver/pipeline/program_facts.hpp"

#include <fmt/format.h>

#include "checker/ensures/check.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "checker/program/facts.hpp"
#include "passes/rewrite/mutator.hpp"
#include "prove/ensures/prover.hpp"
#include "prove/safety/prover.hpp"

namespace kv::pipeline {
namespace {

// Takes symbols out of a kernel's table.
class SymbolRemover : public rewrite::Mutator {
 public:
  explicit SymbolRemover(std::set<ir::SymbolId> removed) : removed_(std::move(removed)) {}

  ir::SymbolId symbol(ir::SymbolId id) override {
    return id - static_cast<ir::SymbolId>(std::distance(removed_.begin(), removed_.lower_bound(id)));
  }

  void remove_from(ir::Kernel& kernel) {
    apply(kernel);
    for (const ir::SymbolId id : removed_) kernel.symbols.erase(kernel.symbols.begin() + symbol(id));
  }

  template <class Argument>
  void renumber(std::map<ir::SymbolId, Argument>& arguments) {
    for (auto& [id, argument] : std::exchange(arguments, {})) arguments[symbol(id)] = std::move(argument);
  }

 private:
  std::set<ir::SymbolId> removed_;
};

void drop_clause(program::Program& program, size_t index, size_t clause) {
  ir::Kernel& kernel = program.kernels[index];
  std::set<ir::SymbolId> bound;
  ir::walk(kernel.postconditions[clause].condition, [&](const ir::Expr& part) {
    if (ir::is_binder(part.op)) bound.insert(part.symbol);
  });
  kernel.postconditions.erase(kernel.postconditions.begin() + static_cast<ptrdiff_t>(clause));
  SymbolRemover remover(std::move(bound));
  remover.remove_from(kernel);
  for (program::Launch& launch : program.launches) {
    if (launch.kernel != index) continue;
    remover.renumber(launch.buffers);
    remover.renumber(launch.values);
  }
}

void drop_clauses(program::Program& program, size_t index) {
  while (!program.kernels[index].postconditions.empty()) drop_clause(program, index, 0);
}

struct FactSearch {
  std::optional<std::string> certificate;
  std::optional<size_t> culprit;  // the first clause that is open, if the kernel is safe
  std::string reason;
};

FactSearch search_facts(const ir::Kernel& kernel, const Options& options) try {
  prover::Search safety = prover::search(kernel, {.deadline = options.deadline, .stop_at_first = true});
  if (!safety.certificate) return {.reason = "the kernel is not proved safe with it"};
  ensures_prover::Search search = ensures_prover::search(checker::check(std::move(*safety.certificate)),
                                                         options.deadline, ensures::all_clauses(kernel));
  if (!search.certificate) return {.culprit = search.open.at(0).clause, .reason = search.open.at(0).reason};
  ensures::check(checker::check(*search.certificate), ensures::all_clauses(kernel));
  return {std::move(search.certificate)};
} catch (const checker::Rejected& error) {
  return {.reason = std::string("the checker rejected its proof: ") + error.what()};
}

void keep_proved_clauses(ProgramFacts& facts, size_t index, const Options& options) {
  const ir::Kernel& kernel = facts.program.kernels[index];
  while (!kernel.postconditions.empty()) {
    FactSearch search = search_facts(kernel, options);
    if (search.certificate) {
      facts.certificates[index] = std::move(*search.certificate);
      return;
    }
    const size_t clause = search.culprit.value_or(kernel.postconditions.size() - 1);
    facts.losses[index].push_back(fmt::format("`ensures {}` of `{}` is not proved for the device's arithmetic: {}",
                                              ir::text(kernel, kernel.postconditions[clause].condition), kernel.name,
                                              search.reason));
    drop_clause(facts.program, index, clause);
  }
}

}  // namespace

ProgramFacts prove_facts(const program::Program& program, const Options& options) {
  std::set<size_t> needed;
  for (size_t i = 0; options.checks(Property::Launch) && i < program.launches.size(); ++i) {
    for (const size_t lender : program::lenders(program, i, 1, kLenderLimits.back()))
      needed.insert(program.launches[lender].kernel);
  }
  ProgramFacts facts{program};
  for (size_t index = 0; index < program.kernels.size(); ++index) {
    const ir::Kernel& kernel = facts.program.kernels[index];
    for (size_t clause = kernel.postconditions.size(); clause-- > 0;) {
      if (!needed.contains(index) || !program::is_fact(kernel, kernel.postconditions[clause]))
        drop_clause(facts.program, index, clause);
    }
    keep_proved_clauses(facts, index, options);
  }
  return facts;
}

program::Program without_facts(program::Program program) {
  for (size_t index = 0; index < program.kernels.size(); ++index) drop_clauses(program, index);
  return program;
}

}  // namespace kv::pipeline
