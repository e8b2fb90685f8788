#include "prove/ensures/writers.hpp"

#include <algorithm>

#include "prove/ensures/simplify.hpp"
#include "prove/safety/candidate.hpp"
#include "prove/safety/inversion.hpp"

namespace kv::ensures_prover {
namespace {

using checker::Coordinates;
using ensures::Write;
using logic::Term;

class WriterGuesser {
 public:
  WriterGuesser(const ensures::Theory& theory, const checker::Source& load)
      : theory_(theory), model_(theory.model), memory_(theory.memory), load_(load) {
    math_ = ranges_under(ranges_, memory_.happens(load), model_.store->truth(true), load.operands);
  }

  Writers run(bool takes_updates) {
    std::vector<const Write*> writes;
    for (const Write& write : memory_.writes()) {
      if (write.symbol == load_.symbol) writes.push_back(&write);
    }
    if (writes.empty()) return {};
    const Write& first = *writes.front();
    lifetime_ =
        memory_.is_local(load_.symbol) ? first.moment.loops.size() : model_.events[first.position].allocation.depth;
    std::ranges::reverse(writes);
    std::stable_partition(writes.begin(), writes.end(), [&](const Write* write) { return stands_before(*write); });
    for (const Write* write : writes) {
      if (takes_updates && accumulates(*write)) {
        result_.updates.push_back(write);
      } else if (write->value && !write->atomic) {
        for (const Coordinates& outline : outlines(*write)) solve(*write, outline);
      }
    }
    return std::move(result_);
  }

 private:
  bool stands_before(const Write& write) const {
    return load_.after_launch || write.position < memory_.position(load_);
  }

  // An addition that a loop may bring back to one cell has no last instance worth naming.
  bool accumulates(const Write& write) const {
    return write.previous && !supersedes(theory_, write) && (write.atomic || carrying_loop(theory_, write));
  }

  Term unknown(const logic::Function& function, const logic::Interval& range) {
    const Term variable = model_.store->apply(function.as(logic::Copy::Unknown));
    math_.narrow(variable, range);
    return variable;
  }

  // A ring of so many stages is filled up to that many iterations ahead.
  int stages(const Write& write, int loop) const {
    constexpr int kMostStages = 8;
    int most = 1;
    logic::AtomWalk look([&](logic::Atom atom) {
      if (atom->kind == logic::AtomKind::Remainder && atom->args[1].is_constant() &&
          atom->args[1]->constant <= kMostStages && mentions(atom->args[0], {model_.loops[loop].iteration}))
        most = std::max(most, static_cast<int>(atom->args[1]->constant.get_si()) - 1);
      return true;
    });
    for (const Term index : write.indices) look(index);
    return most;
  }

  // Coordinates for a writer, with unknowns where the index is to decide.
  std::vector<Coordinates> outlines(const Write& write) {
    Coordinates open = model_.coordinates(write.moment.loops);
    const auto release = [&](auto& axes) {
      for (Term& axis : axes) {
        if (!axis.is_constant()) axis = unknown(axis.as_atom()->function, ranges_.range(axis));
      }
    };
    if (load_.after_launch) release(open.block);
    if (!memory_.is_local(load_.symbol)) release(open.thread);
    release(open.iterations);

    const std::vector<int>& loops = write.moment.loops;
    const auto shared = static_cast<size_t>(std::ranges::mismatch(loops, load_.moment.loops).in1 - loops.begin());
    const auto in_step = [&](size_t kept, int change) {
      Coordinates at = open;
      for (size_t level = 0; level < kept; ++level) at.iterations[level] = model_.loops[loops[level]].iteration;
      if (change != 0) at.iterations[kept - 1] = at.iterations[kept - 1] + change;
      return at;
    };
    std::vector<Coordinates> all;
    if (stands_before(write)) all.push_back(in_step(shared, 0));
    for (size_t level = shared; level > lifetime_; --level) {
      for (int distance = 1; distance <= stages(write, loops[level - 1]); ++distance)
        all.push_back(in_step(level, -distance));
      all.push_back(in_step(level - 1, 0));
    }
    return all;
  }

  void solve(const Write& write, const Coordinates& outline) {
    std::vector<Term> unknowns = outline.flat();
    std::erase_if(unknowns, [](Term term) { return !prover::is_unknown(term); });
    logic::Substitution place = memory_.placed({&write, outline});
    const std::vector<Term> cell = memory_.cell(load_);
    std::vector<prover::Equation> equations;
    for (size_t i = 0; i < cell.size(); ++i) {
      Term pattern = place(write.indices[i]);
      if (const auto width = static_cast<int>(write.footprint[i]); width > 1) {
        unknowns.push_back(unknown({logic::Role::Lane, static_cast<int>(i), width}, {0, width - 1}));
        pattern = pattern + unknowns.back();
      }
      equations.push_back({pattern, cell[i]});
    }
    Simplifier simplify(math_,
                        [&](logic::Formula claim) { return theory_.impossible(memory_.happens(load_) && !claim); });
    for (prover::Solution& solution : prover::invert(unknowns, equations, place(write.moment.guard), math_)) {
      for (Term& term : solution) term = term ? simplify(term) : term;
      for (const bool like_reader : {true, false}) {
        for (const bool last : {true, false}) complete({&write, outline}, unknowns, solution, like_reader, last);
      }
    }
  }

  // A thread that the index leaves open is the reader or the first one, and an iteration is the last or the first.
  void complete(ensures::Memory::Writer writer, const std::vector<Term>& unknowns, const prover::Solution& solution,
                bool like_reader, bool last) {
    const auto settle = [&](Term& axis, Term fallback) {
      const auto found = std::ranges::find(unknowns, axis);
      if (found != unknowns.end())
        axis = solution[found - unknowns.begin()] ? solution[found - unknowns.begin()] : fallback;
    };
    const Term zero = model_.store->constant(0);
    for (size_t axis = 0; axis < 3; ++axis) {
      settle(writer.at.block[axis], zero);
      settle(writer.at.thread[axis], like_reader && !load_.after_launch ? model_.self.thread[axis] : zero);
    }
    for (size_t level = 0; level < writer.at.iterations.size(); ++level) {
      const Term exit = memory_.placed(writer)(model_.loops[writer.write->moment.loops[level]].exit);
      settle(writer.at.iterations[level], last ? exit - 1 : zero);
    }
    const auto is_same = [&](const ensures::Memory::Writer& other) {
      return other.write == writer.write && other.at.flat() == writer.at.flat();
    };
    if (std::ranges::none_of(result_.bases, is_same)) result_.bases.push_back(std::move(writer));
  }

  const ensures::Theory& theory_;
  const checker::Model& model_;
  const ensures::Memory& memory_;
  const checker::Source& load_;
  logic::Arithmetic math_;
  logic::Arithmetic ranges_ = model_.arithmetic;  // of any instance, where `math_` knows the load's guard too
  size_t lifetime_ = 0;                           // how many loops lie around the declaration
  Writers result_;
};

// The cell's old value stands in a product, not far below the top of the expression.
bool scales(const ensures::Theory& theory, Term value, Term previous, bool in_product, int depth) {
  constexpr int kDeepest = 4;
  if (value == previous) return in_product;
  const checker::Source* source = value.as_atom() != nullptr ? theory.values.source(value.as_atom()) : nullptr;
  if (source == nullptr || source->kind != checker::Source::Kind::Operation || depth > kDeepest) return false;
  const ir::Op op = source->expr->op;
  const bool is_fma = op == ir::Op::Math && ir::math_functions()[source->expr->value.get_ui()].name == "fma";
  if (!is_fma && op != ir::Op::Add && op != ir::Op::Multiply && op != ir::Op::Divide) return false;
  for (size_t i = 0; i < source->operands.size(); ++i) {
    if (scales(theory, source->operands[i], previous, in_product || (op != ir::Op::Add && i < 2), depth + 1))
      return true;
  }
  return false;
}

}  // namespace

std::optional<size_t> carrying_loop(const ensures::Theory& theory, const Write& write) {
  const Write& first = *std::ranges::find(theory.memory.writes(), write.symbol, &Write::symbol);
  const size_t lifetime = theory.memory.is_local(write.symbol) ? first.moment.loops.size()
                                                               : theory.model.events[first.position].allocation.depth;
  for (size_t level = lifetime; level < write.moment.loops.size(); ++level) {
    const Term iteration = theory.model.loops[write.moment.loops[level]].iteration;
    if (std::ranges::none_of(write.indices, [&](Term index) { return mentions(index, {iteration}); })) return level;
  }
  return std::nullopt;
}

bool supersedes(const ensures::Theory& theory, const Write& write) {
  const logic::Atom value = write.value ? write.value.as_atom() : nullptr;
  const checker::Source* source = value != nullptr ? theory.values.source(value) : nullptr;
  if (source == nullptr || source->kind != checker::Source::Kind::Operation || !theory.memory.is_local(write.symbol))
    return false;
  const ir::Op op = source->expr->op;
  if (op == ir::Op::Max || op == ir::Op::Min) return std::ranges::count(source->operands, write.previous) == 0;
  return write.previous && scales(theory, write.value, write.previous, false, 0);
}

Writers guess_writers(const ensures::Theory& theory, const checker::Source& load, bool takes_updates) {
  return WriterGuesser(theory, load).run(takes_updates);
}

}  // namespace kv::ensures_prover
