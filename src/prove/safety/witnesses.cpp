#include "prove/safety/witnesses.hpp"

#include "checker/safety/instances.hpp"
#include "checker/safety/premises.hpp"
#include "prove/safety/chains.hpp"
#include "prove/safety/inversion.hpp"
#include "prove/safety/offsets.hpp"
#include "prove/safety/routes.hpp"

namespace kv::prover {

using checker::Coordinates;
using checker::Event;
using checker::EventKind;
using checker::Instance;
using logic::Rule;
using logic::Step;
using logic::Term;
using Form = checker::Obligation::Form;

namespace {

// A write, or any member of the series that it starts.
struct Writer {
  int event = -1;
  int series = -1;
};

Coordinates coordinates_of(const std::vector<Term>& flat) {
  return {{flat[0], flat[1], flat[2]}, {flat[3], flat[4], flat[5]}, {flat.begin() + 6, flat.end()}};
}

// Small enough to copy into each callback.
class Proposer {
 public:
  explicit Proposer(const Setting& setting)
      : setting_(setting), model_(setting.model), obligation_(setting.obligation) {}

  std::vector<Candidate> roots() const {
    const std::vector<Instance>& subjects = obligation_->subjects;
    std::vector<Candidate> all;
    switch (obligation_->form) {
      case Form::Plain:
      case Form::Lemma: break;
      case Form::Early:
      case Form::Known:
      case Form::Late: return timely_routes(setting_);
      case Form::Race:
      case Form::Overlay:
        for (const int first : {1, 0}) {
          all.push_back({.grow = [*this, first, &subjects] {
            return chains(setting_, {.rule = Rule::Unordered, .numbers = {first}}, subjects[first],
                          subjects[1 - first]);
          }});
        }
        break;
      case Form::Ready:
      case Form::Coverage:
        for (const Writer writer : writers()) all.push_back({.grow = [*this, writer] { return writes(writer); }});
        break;
      case Form::Copy:
        for (const Instance& wait : completing_waits(setting_, subjects[0], nullptr)) {
          if (std::ranges::count(event(wait).live, event(subjects[0]).allocation.id) == 0) continue;
          all.push_back({naming(*model_, {Rule::Unfinished}, wait.event, wait.at)});
        }
        break;
    }
    return all;
  }

  std::vector<Instance> plain_writers() const {
    constexpr size_t kMostForAnEvent = 4, kMost = 24;
    std::vector<Instance> all;
    for (const Writer writer : writers()) {
      if (writer.series >= 0 || model_->events[writer.event].agent != ir::Agent::Thread || all.size() >= kMost)
        continue;
      std::vector<std::vector<Term>> found = places(writer);
      found.resize(std::min(found.size(), kMostForAnEvent));
      for (const std::vector<Term>& flat : found) all.push_back(instance(*model_, writer.event, coordinates_of(flat)));
    }
    return all;
  }

  std::vector<Candidate> searched_roots(solver::Valuation& point, const WriterSearch& search) const {
    std::vector<Candidate> all;
    for (const Writer writer : writers()) {
      if (writer.series >= 0) continue;
      all.push_back({.grow = [*this, writer, &point, &search] { return searched_write(writer.event, point, search); }});
    }
    return all;
  }

 private:
  const Event& event(const Instance& instance) const { return setting_.event(instance); }
  Term zero() const { return setting_.zero(); }

  // Series first. Then the writers with the fewest conditions, and among those the nearest earlier one.
  std::vector<Writer> writers() const {
    const bool for_read = !obligation_->subjects.empty();
    const int reader = for_read ? obligation_->subjects[0].event : 0;
    const auto may_serve = [&](int index, int last) {
      const Event& writer = model_->events[index];
      if (writer.kind != EventKind::Write || writer.invalidates || writer.memory != obligation_->symbol) return false;
      if (!for_read) return true;
      const Event& read = model_->events[reader];
      return writer.allocation.id == read.allocation.id && common_loops(writer, read) >= obligation_->rounds &&
             (last < reader || common_loops(writer, read) > 0 || model_->hands_over || model_->is_pipelined);
    };
    std::vector<Writer> found;
    for (int series = 0; series < std::ssize(model_->series); ++series) {
      const checker::Series& each = model_->series[series];
      if (each.members.size() > 1 && may_serve(each.members[0], each.last)) found.push_back({each.members[0], series});
    }
    const auto count = static_cast<int>(model_->events.size());
    for (int i = 0; i < count; ++i) {
      const int index = for_read ? (reader + count - i) % count : i;
      if (!model_->events[index].pitch && may_serve(index, index)) found.push_back({index});
    }
    std::ranges::stable_sort(found, {}, [&](Writer writer) {
      const logic::Formula guard = model_->events[writer.event].guard;
      return std::pair(writer.series < 0, guard.is_conjunction() ? guard->parts.size() : 1);
    });
    return found;
  }

  Term unknown_for(Term variable) const {
    if (variable.is_constant()) return variable;
    return setting_.unknown(variable.as_atom()->function, setting_.math->range(variable));
  }

  // Coordinates for a writer, with unknowns where the index is to decide.
  std::vector<Coordinates> outlines(const Event& writer) const {
    Coordinates open = model_->coordinates(writer.loops);
    for (Term& axis : open.block) axis = unknown_for(axis);
    for (Term& axis : open.thread) axis = unknown_for(axis);
    for (Term& iteration : open.iterations) iteration = unknown_for(iteration);
    if (obligation_->subjects.empty()) return {open};

    const Instance& reader = obligation_->subjects[0];
    const Coordinates in_any_block = open;
    open.block = reader.home;
    const size_t shared = common_loops(writer, event(reader));
    const auto in_step = [&](size_t kept, int change) {
      Coordinates at = open;
      std::copy_n(reader.at.iterations.begin(), kept, at.iterations.begin());
      if (change != 0) at.iterations[kept - 1] = at.iterations[kept - 1] + change;
      return at;
    };
    std::vector<Coordinates> all = {in_step(shared, 0)};
    for (size_t level = shared; level > obligation_->rounds; --level) {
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
    if (model_->is_pipelined && !model_->kernel->symbols[writer.memory].is_mbarrier) {
      const std::vector<Coordinates> awaited = in_awaited_round(setting_, writer, open, reader);
      all.insert(writer.signal >= 0 || shared == 0 ? all.begin() : all.end(), awaited.begin(), awaited.end());
    }
    if (!model_->orders_blocks() || model_->kernel->symbols[writer.memory].space != ir::Space::Buffer) return all;
    for (size_t i = 0, count = model_->is_cooperative ? all.size() - 1 : 0; i < count; ++i) {
      all.push_back(Coordinates(all[i]));
      all.back().block = in_any_block.block;
    }
    all.push_back(in_any_block);
    return all;
  }

  // Each is the writer's coordinates, and then its member if it is a series.
  void add_solutions(std::vector<std::vector<Term>>& found, Writer chosen, const Coordinates& outline) const {
    const Event& writer = model_->events[chosen.event];
    std::vector<Term> flat = outline.flat();
    const checker::Series* series = chosen.series < 0 ? nullptr : &model_->series[chosen.series];
    if (series != nullptr) {
      const auto count = static_cast<int>(series->members.size());
      flat.push_back(setting_.unknown({logic::Role::Member, count}, {0, count - 1}));
    }
    std::vector<Term> unknowns;
    std::ranges::copy_if(flat, std::back_inserter(unknowns), is_unknown);
    logic::Substitution place = placed_at(*model_, writer, outline);
    std::vector<Equation> equations;
    for (size_t i = 0; i < writer.indices.size(); ++i) {
      Term pattern = place(writer.indices[i]);
      if (series != nullptr) pattern = pattern + flat.back() * place(series->stride[i]);
      if (const auto width = static_cast<int>(writer.footprint[i]); width > 1) {
        unknowns.push_back(setting_.unknown({logic::Role::Lane, static_cast<int>(i), width}, {0, width - 1}));
        pattern = pattern + unknowns.back();
      }
      equations.push_back({pattern, obligation_->cell[i]});
    }
    for (const Solution& solution : invert(unknowns, equations, place(writer.guard), *setting_.math)) {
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

  Candidate write_at(Writer chosen, std::vector<Term> flat) const {
    const bool is_series = chosen.series >= 0;
    const Term member = flat.back();
    if (is_series) flat.pop_back();
    const Coordinates at = coordinates_of(flat);
    Step step = naming(*model_, {is_series ? Rule::UnwrittenSeries : Rule::Unwritten}, chosen.event, at);
    if (is_series) step.terms.push_back(member);
    if (obligation_->form == Form::Coverage) return {step};
    const Instance writer =
        is_series ? member_of(*model_, chosen.series, member, at) : instance(*model_, chosen.event, at);
    const logic::Formula is_near = model_->events[chosen.event].rank
                                       ? checker::same(writer.home, obligation_->subjects[0].home)
                                       : model_->store->truth(true);
    return {.needs = writer.executes && is_near && covers(*model_, writer, obligation_->cell),
            .grow = [*this, step, writer] { return chains(setting_, step, writer, obligation_->subjects[0]); }};
  }

  // An index that starts at an offset from a buffer, or at `b * N / G`, has one part for each place. These are the
  // outlines with the last place whose part starts no later than the cell.
  std::vector<Coordinates> in_parts(const Event& writer, const Coordinates& outline) const {
    std::vector<Coordinates> found;
    const std::vector<Term> indices = placed_at(*model_, writer, outline)(writer.indices);
    const auto settle = [&](Term pattern, Term place) {
      std::vector<Term> unknowns, flat = outline.flat();
      std::ranges::copy_if(flat, std::back_inserter(unknowns), [&](Term each) {
        return is_unknown(each) && logic::contains(pattern, [&](logic::Atom atom) { return atom == each.as_atom(); });
      });
      if (unknowns.empty()) return;
      for (const Solution& solution :
           invert(unknowns, {{pattern, place}}, model_->store->truth(true), *setting_.math)) {
        logic::Substitution solved;
        for (size_t i = 0; i < unknowns.size(); ++i) solved.bind(unknowns[i], solution[i] ? solution[i] : unknowns[i]);
        found.push_back(coordinates_of(solved(flat)));
      }
    };
    for (size_t i = 0; i < indices.size(); ++i) {
      for (const auto& [monomial, coefficient] : indices[i]->summands) {
        const auto start = std::ranges::find_if(monomial->factors, is_open_part);
        if (start == monomial->factors.end() || coefficient < 1) continue;
        Term scale = zero() + coefficient;
        for (const logic::Atom factor : monomial->factors)
          scale = factor == *start ? scale : scale * model_->store->term(factor);
        const Term value = setting_.math->floor_quotient(obligation_->cell[i], scale);
        const std::vector<Term>& args = (*start)->args;
        if ((*start)->kind == logic::AtomKind::Apply) {
          settle(args.back(), place_of_value(*model_, *start, args.size() - 1, value));
        } else if (const auto [place, length] = split_product(args[0]); place) {
          settle(place, quotient((value + 1) * args[1] - 1, length));
        }
      }
    }
    return found;
  }

  static bool is_open_part(logic::Atom atom) {
    const bool is_read = atom->has_role(logic::Role::Argument) && !atom->args.empty();
    return (is_read || atom->kind == logic::AtomKind::Quotient) &&
           logic::contains(atom->store->term(atom),
                           [](logic::Atom each) { return is_unknown(each->store->term(each)); });
  }

  // An unknown times something that is neither constant nor unknown, as those two.
  std::pair<Term, Term> split_product(Term product) const {
    for (const logic::Summand& summand : product->summands) {
      for (const logic::Atom factor : summand.monomial->factors) {
        const Term place = model_->store->term(factor);
        if (!is_unknown(place)) continue;
        logic::Substitution at_one;
        at_one.bind(place, zero() + 1);
        const Term length = at_one(product);
        if (!length.is_constant() && length * place == product) return {place, length};
      }
    }
    return {};
  }

  std::vector<std::vector<Term>> places(Writer writer) const {
    std::vector<std::vector<Term>> found;
    for (const Coordinates& outline : outlines(model_->events[writer.event])) {
      for (const Coordinates& narrower : in_parts(model_->events[writer.event], outline))
        add_solutions(found, writer, narrower);
      add_solutions(found, writer, outline);
    }
    return found;
  }

  std::vector<Candidate> writes(Writer writer) const {
    std::vector<Candidate> found;
    for (const std::vector<Term>& flat : places(writer)) found.push_back(write_at(writer, flat));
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
    add_solutions(guesses, {index}, outline);
    std::vector<Term> flat = open;
    for (size_t i = 0; i < flat.size(); ++i) {
      if (!is_unknown(open[i])) continue;
      const Term guess = guesses.empty() ? zero() : guesses[0][i];
      flat[i] = guess + ((*values)[i] - point.actual(guess).value_or(0));
    }
    return {write_at({index}, flat)};
  }

  Setting setting_;
  const checker::Model* model_;
  const checker::Obligation* obligation_;
};

}  // namespace

Candidate witnesses(const Setting& setting) {
  const checker::Obligation& obligation = *setting.obligation;
  for (size_t i = 0; i < obligation.cell.size() && obligation.form == Form::Ready; ++i) {
    const Instance& reader = obligation.subjects[0];
    setting.math->narrow(obligation.cell[i] - reader.indices[i], {0, setting.event(reader).footprint[i] - 1});
  }
  return {.grow = [proposer = Proposer(setting)] { return proposer.roots(); }};
}

std::vector<Instance> likely_writers(Setting setting, const Instance& reader, const std::vector<Term>& cell) {
  const Event& read = setting.event(reader);
  const checker::Obligation question = {
      .form = Form::Ready, .symbol = read.memory, .subjects = {reader}, .cell = cell, .rounds = read.allocation.depth};
  setting.obligation = &question;
  return Proposer(setting).plain_writers();
}

Candidate searched_witnesses(const Setting& setting, solver::Valuation& point, const WriterSearch& search) {
  return {.children = Proposer(setting).searched_roots(point, search)};
}

}  // namespace kv::prover
