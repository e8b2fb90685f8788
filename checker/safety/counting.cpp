#include "checker/safety/counting.hpp"

#include <algorithm>

#include "checker/logic/step.hpp"

namespace kv::checker {
namespace {

using logic::BadStep;

Function bit_count(std::string_view name, ir::Type type = ir::Type::U32) {
  const std::vector<ir::MathFunction>& all = ir::math_functions();
  return Function::operation(Role::Operation, ir::Op::Math, type,
                             static_cast<int>(std::ranges::find(all, name, &ir::MathFunction::name) - all.begin()));
}

Term rank_in(Term bits, Term lane) { return bits->store->apply({Role::Rank}, {bits, lane}); }

struct Vote {
  Vote(const Model& own_model, const Instance& own_instance) : model(own_model), instance(own_instance) {
    if (!model.events[instance.event].ballot) throw BadStep("the event is of the wrong kind");
    bits = placed_at(model, model.events[instance.event], instance.at)(model.events[instance.event].ballot);
  }

  Term count(std::string_view function) const { return model.store->apply(bit_count(function), {bits}); }
  Formula has(Term lane) const {
    logic::Substitution place = placed_at(model, model.events[instance.event], instance.at);
    place.bind(model.mate, lane);
    return place(model.events[instance.event].has_vote);
  }

  const Model& model;
  const Instance& instance;
  Term bits;
};

}  // namespace

bool is_bit_count(logic::Atom atom, std::string_view function) {
  return atom != nullptr && atom->args.size() == 1 &&
         (atom->applies(bit_count(function)) || atom->applies(bit_count(function, ir::Type::I32)));
}

Formula ballot(const Model& model, const Instance& vote) {
  const Vote cast(model, vote);
  const Term all = cast.count("popc"), lowest = cast.count("ffs") - 1,
             highest = -cast.count("clz") + (ir::kWarpSize - 1);
  const Formula some = model.store->all({nonnegative(cast.bits - 1), nonnegative(lowest), nonnegative(all - 1),
                                         at_most(all, highest - lowest + 1), nonnegative(cast.count("clz")),
                                         cast.has(lowest), cast.has(highest), is_zero(rank_in(cast.bits, lowest)),
                                         equal(rank_in(cast.bits, highest + 1), all)});
  return implies(vote.executes, (is_zero(cast.bits) && is_zero(all)) || some);
}

Formula rank(const Model& model, const Instance& vote, Term low, Term high) {
  const Vote cast(model, vote);
  const Term first = rank_in(cast.bits, low), last = rank_in(cast.bits, high), all = cast.count("popc");
  const Term through_low = first + choice(cast.has(low), model.store->constant(1), model.store->constant(0));
  const Formula ordered = below(low, high) && at_most(high, model.store->constant(ir::kWarpSize));
  return implies(vote.executes && ordered,
                 model.store->all({below(first, low + 1), below(last - through_low, high - low),
                                   below(all - last, -high + (ir::kWarpSize + 1))}));
}

Formula masked(Term count, size_t mask, Term bits) {
  const logic::Atom both = is_bit_count(count.as_atom(), "popc") ? count.as_atom()->args[0].as_atom() : nullptr;
  if (both == nullptr || both->kind != logic::AtomKind::BitAnd) throw BadStep("the term counts no masked bits");
  std::vector<Formula> cases;
  for (int lanes = 0; lanes <= ir::kWarpSize; ++lanes)
    cases.push_back(is_zero(bits - lanes) && is_zero(both->args[mask] - ((Integer(1) << lanes) - 1)));
  return implies(count->store->any(std::move(cases)), equal(count, rank_in(both->args[1 - mask], bits)));
}

Formula crossing(Term application) {
  const logic::Atom atom = application.as_atom();
  if (atom == nullptr || !atom->has_role(Role::Crossing) || std::ssize(atom->args) < 3 + atom->function.index / 2)
    throw BadStep("the term is no crossing");
  const Term from = atom->args[0], to = atom->args[1], value = atom->args[2];
  const auto is_before = [&](Term place) {
    std::vector<Term> cell(atom->args.begin() + 3, atom->args.end());
    cell.insert(cell.begin() + atom->function.index / 2, place);
    const Term found = place->store->apply(Function::argument(atom->function.owner), std::move(cell));
    return atom->function.index % 2 == 0 ? at_most(found, value) : at_most(value, found);
  };
  return implies(at_most(from, to) && is_before(from) && !is_before(to),
                 application->store->all({at_most(from, application), less(application, to), is_before(application),
                                          !is_before(application + 1)}));
}

}  // namespace kv::checker
