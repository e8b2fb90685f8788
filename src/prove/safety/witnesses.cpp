#include "prove/safety/witnesses.hpp"

#include <algorithm>

#include "checker/safety/ordering.hpp"
#include "prove/safety/inversion.hpp"
#include "prove/safety/recurrences.hpp"

namespace kv::prover {

using checker::Coordinates;
using checker::Event;
using checker::EventKind;
using checker::Instance;
using logic::Step;
using logic::Term;
using Form = checker::Obligation::Form;
using Iterations = std::vector<Term>;

namespace {

template <class Item>
void add_new(std::vector<Item>& items, Item item) {
  if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

bool is_unknown(Term term) { return term.as_atom() != nullptr && term.as_atom()->name.starts_with('?'); }

Step extended(Step step, int event, const std::vector<Term>& terms) {
  step.numbers.emplace_back(event);
  step.terms.insert(step.terms.end(), terms.begin(), terms.end());
  return step;
}

// Small enough to copy into each callback.
class Proposer {
 public:
  Proposer(const checker::Model& model, const checker::Obligation& obligation, logic::Arithmetic& arithmetic)
      : model_(&model), obligation_(&obligation), math_(&arithmetic) {}

  std::vector<Candidate> roots() const {
    const std::vector<Instance>& subjects = obligation_->subjects;
    std::vector<Candidate> all;
    switch (obligation_->form) {
      case Form::Plain: break;
      case Form::Race:
      case Form::Overlay:
        for (const int first : {1, 0}) {
          all.push_back({.grow = [*this, first, &subjects] {
            return links({.rule = "unordered", .numbers = {first}}, subjects[first], subjects[1 - first]);
          }});
        }
        break;
      case Form::Ready:
      case Form::Coverage:
        for (const int writer : writers()) all.push_back({.grow = [*this, writer] { return writes(writer); }});
        break;
      case Form::Copy:
        for (const Instance& wait : waits(subjects[0], nullptr)) {
          if (std::ranges::count(event(wait).live, event(subjects[0]).allocation.id) == 0) continue;
          all.push_back({extended({"unfinished"}, wait.event, wait.at.iterations)});
        }
        break;
    }
    return all;
  }

  std::vector<Candidate> searched_roots(solver::Valuation& point, const WriterSearch& search) const {
    std::vector<Candidate> all;
    for (const int writer : writers()) {
      all.push_back({.grow = [*this, writer, &point, &search] { return searched_write(writer, point, search); }});
    }
    return all;
  }

 private:
  const Event& event(const Instance& instance) const { return model_->events[instance.event]; }
  Term zero() const { return model_->store->constant(0); }

  // The events of some kinds, from the one after `start` round to it.
  std::vector<int> events_after(int start, std::initializer_list<EventKind> kinds) const {
    std::vector<int> found;
    const auto count = static_cast<int>(model_->events.size());
    for (int i = 1; i <= count; ++i) {
      if (std::ranges::count(kinds, model_->events[(start + i) % count].kind) > 0) found.push_back((start + i) % count);
    }
    return found;
  }

  // The writers with the fewest conditions first, and among those the nearest earlier one.
  std::vector<int> writers() const {
    const bool for_read = !obligation_->subjects.empty();
    const int reader = for_read ? obligation_->subjects[0].event : 0;
    std::vector<int> found = events_after(for_read ? reader : -1, {EventKind::Write});
    if (for_read) std::ranges::reverse(found);
    std::erase_if(found, [&](int index) {
      const Event& writer = model_->events[index];
      if (writer.memory != obligation_->symbol) return true;
      if (!for_read) return false;
      const Event& read = model_->events[reader];
      return writer.allocation.id != read.allocation.id || (index > reader && common_loops(writer, read) == 0);
    });
    std::ranges::stable_sort(found, {}, [&](int index) {
      const logic::Formula guard = model_->events[index].guard;
      return guard.is_conjunction() ? guard->parts.size() : 1;
    });
    return found;
  }

  // Iterations of `stop` in step with an instance, or one step away in a shared loop. Other loops are at their start.
  void add_nearby(std::vector<Iterations>& options, const Event& stop, const Instance& anchor, int shift) const {
    const size_t shared = common_loops(stop, event(anchor));
    const auto with = [&](size_t kept, int change) {
      Iterations iterations(stop.loops.size(), zero());
      std::copy_n(anchor.at.iterations.begin(), kept, iterations.begin());
      if (change != 0) iterations[kept - 1] = iterations[kept - 1] + change;
      add_new(options, std::move(iterations));
    };
    with(shared, 0);
    for (size_t level = shared; level > 0; --level) with(level, shift);
  }

  std::vector<Iterations> between(int stop, const Instance& first, const Instance* second) const {
    std::vector<Iterations> options;
    add_nearby(options, model_->events[stop], first, 1);
    if (second != nullptr) add_nearby(options, model_->events[stop], *second, -1);
    return options;
  }

  Term unknown(const std::string& name, const logic::Interval& range) const {
    const Term variable = model_->store->apply("?" + name);
    math_->narrow(variable, range);
    return variable;
  }
  Term unknown_for(Term variable) const {
    return variable.is_constant() ? variable : unknown(variable.as_atom()->name, math_->range(variable));
  }

  std::vector<Instance> waits(const Instance& copy, const Instance* second) const {
    std::vector<Instance> found;
    for (const int index : events_after(copy.event, {EventKind::Wait})) {
      const Event& wait = model_->events[index];
      std::vector<Iterations> options = between(index, copy, second);
      const auto at = [&](const Iterations& iterations) {
        return instance(*model_, index, {copy.at.block, copy.at.thread, iterations});
      };
      // The first iteration whose wait covers the copy's group.
      for (size_t level = 0; level < wait.loops.size(); ++level) {
        Iterations iterations = options[0];
        iterations[level] = unknown("wait", {.low = 0});
        const Term group = at(iterations).group;
        const Integer commits = slope(group, iterations[level]);  // in each iteration
        if (commits < 1) continue;
        const Term missing = copy.group + 1 - (group - iterations[level] * commits);
        iterations[level] = math_->max(math_->ceiling_quotient(missing, zero() + commits), zero());
        add_new(options, std::move(iterations));
      }
      for (const Iterations& iterations : options) found.push_back(at(iterations));
    }
    return found;
  }

  std::vector<Candidate> barriers(const Step& step, const Instance& first, const Instance& end,
                                  const Instance& second) const {
    const bool overlay = obligation_->form == Form::Overlay;
    const bool maybe_one_thread = obligation_->form == Form::Ready || first.group || second.group;
    std::vector<Candidate> found;
    if (maybe_one_thread && !overlay && !event(first).by_warp && !event(second).by_warp) found.push_back({step});
    std::vector<int> stops = events_after(end.event, {EventKind::BlockBarrier});
    if (!overlay) std::ranges::copy(events_after(end.event, {EventKind::WarpBarrier}), std::back_inserter(stops));
    for (const int stop : stops) {
      const Event& barrier = model_->events[stop];
      if (stop < end.event && common_loops(barrier, event(end)) == 0) continue;
      if (stop > second.event && common_loops(barrier, event(second)) == 0) continue;
      for (const Iterations& iterations : between(stop, end, &second))
        found.push_back({extended(step, stop, iterations)});
    }
    // Across a barrier a writer serves every thread, so that is the better first guess unless it is the reader.
    if (first.at.thread != second.at.thread && !found.empty() && found[0].step.numbers.size() == step.numbers.size()) {
      std::rotate(found.begin(), found.begin() + 1, found.end());
    }
    return found;
  }

  std::vector<Candidate> links(const Step& step, const Instance& first, const Instance& second) const {
    if (!first.group) return barriers(step, first, first, second);
    std::vector<Candidate> found;
    for (const Instance& wait : waits(first, &second)) {
      found.push_back(
          {.needs = wait.executes && less(first.group, wait.group), .grow = [*this, step, first, wait, second] {
             return barriers(extended(step, wait.event, wait.at.iterations), first, wait, second);
           }});
    }
    return found;
  }

  // Coordinates for a writer, with unknowns where the index is to decide.
  std::vector<Coordinates> outlines(const Event& writer) const {
    Coordinates open = model_->coordinates(writer.loops);
    for (Term& axis : open.block) axis = unknown_for(axis);
    for (Term& axis : open.thread) axis = unknown_for(axis);
    for (Term& iteration : open.iterations) iteration = unknown_for(iteration);
    if (obligation_->subjects.empty()) return {open};

    const Instance& reader = obligation_->subjects[0];
    open.block = reader.at.block;
    const size_t shared = common_loops(writer, event(reader));
    const auto in_step = [&](size_t kept, int change) {
      Coordinates at = open;
      std::copy_n(reader.at.iterations.begin(), kept, at.iterations.begin());
      if (change != 0) at.iterations[kept - 1] = at.iterations[kept - 1] + change;
      return at;
    };
    std::vector<Coordinates> all = {in_step(shared, 0)};
    for (size_t level = shared; level > writer.allocation.depth; --level) {
      all.push_back(in_step(level, -1));
      all.push_back(in_step(level - 1, 0));
    }
    if (shared < writer.loops.size()) {
      Coordinates last = all[0];
      last.iterations[shared] = placed_at(*model_, writer, last)(model_->loops[writer.loops[shared]].exit) - 1;
      all.push_back(std::move(last));
    }
    all.push_back(all[0]);
    all.back().thread = reader.at.thread;
    return all;
  }

  void add_solutions(std::vector<std::vector<Term>>& found, int index, const Coordinates& outline) const {
    const Event& writer = model_->events[index];
    const std::vector<Term> flat = outline.flat();
    std::vector<Term> unknowns;
    std::ranges::copy_if(flat, std::back_inserter(unknowns), is_unknown);
    logic::Substitution place = placed_at(*model_, writer, outline);
    std::vector<Equation> equations;
    for (size_t i = 0; i < writer.indices.size(); ++i) {
      Term pattern = place(writer.indices[i]);
      if (const int64_t width = writer.footprint[i]; width > 1) {
        unknowns.push_back(unknown("lane" + std::to_string(i) + "." + std::to_string(width), {0, width - 1}));
        pattern = pattern + unknowns.back();
      }
      equations.push_back({pattern, obligation_->cell[i]});
    }
    for (const Solution& solution : invert(unknowns, equations, place(writer.guard), *math_)) {
      // A thread coordinate that the index leaves open is 0, or the reader's own.
      for (size_t like_reader = 0; like_reader <= obligation_->subjects.size(); ++like_reader) {
        logic::Substitution solved;
        for (size_t i = 0; i < unknowns.size(); ++i) {
          const auto axis =
              static_cast<size_t>(std::ranges::find(outline.thread, unknowns[i]) - outline.thread.begin());
          const Term fallback = like_reader == 1 && axis < 3 ? obligation_->subjects[0].at.thread[axis] : zero();
          solved.bind(unknowns[i], solution[i] ? solution[i] : fallback);
        }
        add_new(found, solved(flat));
      }
    }
  }

  Candidate write_at(int index, const std::vector<Term>& flat) const {
    const Step step = extended({"unwritten"}, index, flat);
    if (obligation_->form == Form::Coverage) return {step};
    const Instance writer = instance(
        *model_, index, {{flat[0], flat[1], flat[2]}, {flat[3], flat[4], flat[5]}, {flat.begin() + 6, flat.end()}});
    return {.needs = writer.executes && covers(*model_, writer, obligation_->cell),
            .grow = [*this, step, writer] { return links(step, writer, obligation_->subjects[0]); }};
  }

  std::vector<Candidate> writes(int index) const {
    std::vector<std::vector<Term>> places;
    for (const Coordinates& outline : outlines(model_->events[index])) add_solutions(places, index, outline);
    std::vector<Candidate> found;
    found.reserve(places.size());
    for (const std::vector<Term>& flat : places) found.push_back(write_at(index, flat));
    return found;
  }

  std::vector<Candidate> searched_write(int index, solver::Valuation& point, const WriterSearch& search) const {
    const Coordinates outline = outlines(model_->events[index])[0];
    const Instance writer = instance(*model_, index, outline);
    const logic::Formula hits = writer.executes && covers(*model_, writer, obligation_->cell);
    logic::Substitution at_point;
    logic::AtomWalk([&](logic::Atom atom) {
      if (atom->kind != logic::AtomKind::Apply) return true;
      const std::optional<Integer> value = point.actual(model_->store->term(atom));
      if (value) at_point.bind(model_->store->term(atom), zero() + *value);
      return !value;
    })(hits);
    const std::vector<Term> open = outline.flat();
    const std::optional<std::vector<Integer>> values = search(at_point(hits), open);
    if (!values) return {};
    std::vector<std::vector<Term>> guesses;
    add_solutions(guesses, index, outline);
    std::vector<Term> flat = open;
    for (size_t i = 0; i < flat.size(); ++i) {
      if (!is_unknown(open[i])) continue;
      const Term guess = guesses.empty() ? zero() : guesses[0][i];
      flat[i] = guess + ((*values)[i] - point.actual(guess).value_or(0));
    }
    return {write_at(index, flat)};
  }

  const checker::Model* model_;
  const checker::Obligation* obligation_;
  logic::Arithmetic* math_;
};

}  // namespace

Candidate witnesses(const checker::Model& model, const checker::Obligation& obligation, logic::Arithmetic& arithmetic) {
  for (size_t i = 0; i < obligation.cell.size() && obligation.form == Form::Ready; ++i) {
    const Instance& reader = obligation.subjects[0];
    arithmetic.narrow(obligation.cell[i] - reader.indices[i], {0, model.events[reader.event].footprint[i] - 1});
  }
  return {.grow = [proposer = Proposer(model, obligation, arithmetic)] { return proposer.roots(); }};
}

Candidate searched_witnesses(const checker::Model& model, const checker::Obligation& obligation,
                             logic::Arithmetic& arithmetic, solver::Valuation& point, const WriterSearch& search) {
  return {.children = Proposer(model, obligation, arithmetic).searched_roots(point, search)};
}

}  // namespace kv::prover
