#include "importer/host/cases.hpp"

#include <span>

namespace kv::importer::host {

using ir::Op;

namespace {

constexpr int kMostSplits = 47;

void add_conjuncts(Term condition, std::vector<Term>& conjuncts) {
  if (condition->is(Op::And)) {
    for (const Term arg : condition->args) add_conjuncts(arg, conjuncts);
  } else if (!condition->equals(1)) {
    conjuncts.push_back(condition);
  }
}

// Simplifies each condition by the earlier ones, and assumes it. False if they cannot all hold.
bool assume_in_turn(std::vector<Term>& conditions, Algebra& algebra) {
  std::vector<Term> kept;
  for (const Term condition : conditions) {
    const size_t first = kept.size();
    add_conjuncts(algebra.simplified(condition), kept);
    for (size_t i = first; i < kept.size(); ++i) {
      if (!algebra.assume(kept[i])) return false;
    }
  }
  conditions = std::move(kept);
  return true;
}

// Also puts into each condition what the later ones fix: the value of an unknown, or the branch of a choice.
bool assume_all(std::vector<Term>& conditions, Algebra& algebra) {
  if (!assume_in_turn(conditions, algebra)) return false;
  Algebra fixed(algebra.terms());
  bool has_fixed = false;
  const std::function<void(Term)> learn = [&](Term term) {
    const Term decided = term->is(Op::Select) ? term->args[0] : term->form == Form::Unknown ? term : nullptr;
    if (decided && algebra.simplified(decided)->is_constant()) {
      fixed.replace(decided, algebra.simplified(decided));
      has_fixed = true;
    }
    for (const Term arg : term->args) learn(arg);
  };
  for (const Term condition : conditions) learn(condition);
  if (!has_fixed) return true;
  // The conditions that fix them would vanish, and are kept as they are.
  for (Term& condition : conditions) {
    if (const Term rest = fixed.simplified(condition); !rest->equals(1)) condition = rest;
  }
  Algebra again(algebra.terms());
  return assume_in_turn(conditions, again) &&
         std::ranges::all_of(conditions, [&](Term condition) { return algebra.assume(condition); });
}

// Most conditions test the status of a call once, or are the long disjunctions that merged paths leave.
Sighting without_idle_conditions(Sighting sighting) {
  std::set<Term> used;
  sighting.for_each_value([&](Term& term) { collect_unknowns(term, used); });
  for (const auto& entry : sighting.pointers) collect_unknowns(entry.second.object, used);
  std::map<Term, std::set<Term>> unknowns;
  std::map<Term, int> tests;
  for (const Term condition : sighting.conditions) {
    collect_unknowns(condition, unknowns[condition]);
    for (const Term unknown : unknowns[condition]) ++tests[unknown];
  }
  std::erase_if(sighting.conditions, [&](Term condition) {
    return !condition->is_constant() && std::ranges::none_of(unknowns[condition], [&](Term unknown) {
      return used.contains(unknown) ||
             (!condition->is(Op::Or) && (unknown->is_input || tests[unknown] > 1 || unknown->is_bool()));
    });
  });
  return sighting;
}

bool has_constant_arm(Term term) {
  return term->is_constant() ||
         (term->is(Op::Select) && (has_constant_arm(term->args[1]) || has_constant_arm(term->args[2])));
}

// The condition of a choice that was certainly made, and that may give a constant. Null if there is none.
Term constant_choice(Term term) {
  if (term->is(Op::Select)) return has_constant_arm(term) ? term->args[0] : nullptr;
  for (const Term arg : term->args) {
    if (const Term found = constant_choice(arg)) return found;
  }
  return nullptr;
}

std::optional<int64_t> constant_bytes(const Object& object) {
  const bool is_known = object.bytes && object.bytes->is_constant() && object.bytes->value.fits_slong_p();
  return is_known ? std::optional(object.bytes->value.get_si()) : std::nullopt;
}

// Of an object that is not from CUDA's allocators, the bytes that a kernel can reach, if they are known.
std::optional<int64_t> reachable_bytes(const Object& object) {
  const auto* variable = llvm::dyn_cast_or_null<llvm::GlobalVariable>(object.global);
  if ((object.kind == Object::Kind::Foreign && !object.is_hosts) || (variable && variable->isDeclaration()))
    return std::nullopt;
  int64_t bytes = constant_bytes(object).value_or(INT64_MAX);
  if (variable) bytes = static_cast<int64_t>(variable->getDataLayout().getTypeAllocSize(variable->getValueType()));
  bytes = std::min(bytes, object.mapped_bytes);
  return bytes > ir::kMaxBufferBytes ? std::nullopt : std::optional(bytes);
}

class Splitter {
 public:
  Splitter(Terms& terms, Values& values) : terms_(terms), values_(values) {}

  void split(Sighting sighting) {
    Algebra algebra(terms_);
    if (!assume_all(sighting.conditions, algebra)) return;
    const Term choice = simplify(sighting, algebra);
    if (!choice || ++splits_ > kMostSplits) return finish(std::move(sighting), algebra);
    for (const Term condition : {choice, algebra.negation(choice)}) {
      Sighting branch = sighting;
      branch.conditions.push_back(condition);
      split(std::move(branch));
    }
  }

  std::vector<Sighting> cases;

 private:
  // Gives a condition to split by, or null.
  static Term simplify(Sighting& sighting, Algebra& algebra) {
    sighting.for_each_value([&](Term& term) { term = algebra.simplified(term); });
    Term choice = nullptr;
    for (const Term extent : sighting.block) choice = choice ? choice : constant_choice(extent);
    for (auto& entry : sighting.pointers) {
      entry.second.object = algebra.simplified(entry.second.object);
      choice = choice ? choice : constant_choice(entry.second.object);
    }
    return choice;
  }

  void finish(Sighting sighting, Algebra& algebra) {
    for (auto& entry : sighting.numbers) entry.second.term = algebra.either_sign(entry.second.term, entry.second.bits);
    for (auto& entry : sighting.pointers) {
      PassedPointer& pointer = entry.second;
      const Term freed = std::exchange(pointer.freed, nullptr);
      if (!pointer.object->is_constant()) continue;
      const Object& object = values_.object(static_cast<int>(pointer.object->value.get_si()));
      if (object.is_null && algebra.simplified(object.is_null)->equals(1))
        pointer.object = algebra.number(Pointer::kNull);
      if (pointer.most_bytes) continue;
      if (object.kind != Object::Kind::Device) {
        if (!pointer.object->equals(Pointer::kNull)) pointer.most_bytes = reachable_bytes(object);
        if (!freed->equals(0)) pointer.most_bytes = 0;
        continue;
      }
      pointer.bytes = algebra.select(algebra.compare(Op::Equal, freed, algebra.number(0)),
                                     algebra.either_sign(algebra.simplified(object.bytes), 64), algebra.number(0));
    }
    // Read with either sign, a negative extent lies outside the limits.
    for (Term& extent : sighting.grid) extent = algebra.either_sign(extent, 32);
    for (Term& extent : sighting.block) extent = algebra.either_sign(extent, 32);
    // The shared bytes matter only if the launch runs.
    for (const Term extent : sighting.block) {
      if (!extent->is_constant()) algebra.assume(algebra.compare(Op::Less, algebra.number(0), extent));
    }
    sighting.shared_bytes = algebra.wrap(algebra.simplified(sighting.shared_bytes), ir::Type::U64);
    cases.push_back(std::move(sighting));
  }

  Terms& terms_;
  Values& values_;
  int splits_ = 0;
};

void collect_choices(Term object, std::set<int>& objects) {
  if (object->is_constant()) {
    if (!object->equals(Pointer::kNull)) objects.insert(static_cast<int>(object->value.get_si()));
    return;
  }
  // A choice may have become a minimum or maximum.
  for (size_t i = object->is(Op::Select) ? 1 : 0; i < object->args.size(); ++i)
    collect_choices(object->args[i], objects);
}

std::map<Term, std::set<int>> origins_by_object(const Sighting& one_case, Values& values) {
  std::map<Term, std::set<int>> origins;
  for (const auto& entry : one_case.pointers) {
    std::set<int> objects;
    collect_choices(entry.second.object, objects);
    for (const int id : objects) {
      const std::set<int>& reached = values.origins().reached(values.object(id).origin);
      origins[entry.second.object].insert(reached.begin(), reached.end());
    }
  }
  return origins;
}

}  // namespace

std::set<int> choices_of(Term object) {
  std::set<int> objects;
  collect_choices(object, objects);
  return objects;
}

std::vector<Sighting> cases_of(const Sighting& sighting, Terms& terms, Values& values) {
  Splitter splitter(terms, values);
  splitter.split(without_idle_conditions(sighting));
  return std::move(splitter.cases);
}

std::vector<int> allocations_of(const Sighting& one_case) {
  std::map<Term, int> numbers;
  std::vector<int> allocations;
  for (const auto& entry : one_case.pointers) {
    const PassedPointer& pointer = entry.second;
    const bool is_null = pointer.object->equals(Pointer::kNull) && pointer.offset->equals(0);
    allocations.push_back(is_null ? -1 : numbers.try_emplace(pointer.object, numbers.size()).first->second);
  }
  return allocations;
}

Aliasing aliasing_of(const Sighting& one_case, Values& values) {
  Aliasing result;
  std::set<int> all;
  for (auto& entry : origins_by_object(one_case, values)) {
    result.hides_overlap = result.hides_overlap || share_origin(entry.second, all);
    all.merge(entry.second);
  }
  for (const auto& [global, object] : values.globals()) {
    if (all.contains(values.object(object).origin)) result.variables.push_back(global);
  }
  return result;
}

std::set<lifted::ArgumentPosition> pointers_reached(const Sighting& one_case, int origin, Values& values) {
  const std::set<int>& reached = values.origins().reached(origin);
  std::map<Term, std::set<int>> origins = origins_by_object(one_case, values);
  std::set<lifted::ArgumentPosition> positions;
  for (const auto& [position, pointer] : one_case.pointers) {
    if (share_origin(origins[pointer.object], reached)) positions.insert(position);
  }
  return positions;
}

void doubt_allocations(Sighting& one_case, const std::vector<int>& lost_frees, Values& values) {
  for (auto& entry : one_case.pointers) {
    PassedPointer& pointer = entry.second;
    if (pointer.most_bytes) continue;
    std::set<int> objects, origins;
    collect_choices(pointer.object, objects);
    for (const int id : objects) {
      const std::set<int>& reached = values.origins().reached(values.object(id).origin);
      origins.insert(reached.begin(), reached.end());
      const Object& object = values.object(id);
      pointer.is_lost = pointer.is_lost || (!pointer.bytes && !object.is_parameter && !object.is_tensor_data);
    }
    for (int id = 0; id < values.object_count(); ++id) {
      const Object& allocation = values.object(id);
      if (!origins.contains(allocation.origin)) continue;
      if (allocation.kind == Object::Kind::Private && allocation.is_hosts && allocation.mapped_bytes == 0)
        pointer.most_bytes = 0;
      if (allocation.kind != Object::Kind::Device) continue;
      if (!pointer.bytes) {
        pointer.is_lost = true;
        if (const auto bytes = constant_bytes(allocation))
          pointer.most_bytes = std::min(*bytes, pointer.most_bytes.value_or(*bytes));
      }
      const auto may_be_it = [&](int freed) { return values.origins().reached(freed).contains(allocation.origin); };
      if (std::ranges::none_of(std::span(lost_frees).first(pointer.lost_frees), may_be_it)) continue;
      pointer.bytes = nullptr;
      pointer.most_bytes = 0;
    }
  }
}

int origin_of_kept_pointers(const Sighting& one_case, std::set<int> variables, Values& values) {
  Origins& origins = values.origins();
  std::set<int> objects = std::move(variables);
  for (const auto& entry : one_case.pointers) collect_choices(entry.second.object, objects);
  const int kept = origins.fresh();
  for (const int id : objects) origins.draw(kept, origins.contents(values.object(id).origin));
  return kept;
}

int origin_of_handles(const Sighting& one_case, Values& values) {
  const int handles = values.origins().fresh();
  for (const auto& entry : one_case.numbers) {
    if (entry.second.bits == 64) values.draw(handles, {Number{entry.second.term}});
  }
  return handles;
}

void note_stored_addresses(const Sighting& one_case, Stores stores, std::set<int> variables, Values& values) {
  Origins& origins = values.origins();
  const int any = origin_of_handles(one_case, values);
  std::set<int> objects = std::move(variables);
  for (const auto& entry : one_case.pointers) collect_choices(entry.second.object, objects);
  for (const int id : objects) {
    const int origin = values.object(id).origin;
    if (stores == Stores::Addresses) origins.draw(any, origin);
    origins.draw(any, origins.contents(origin));
    origins.draw(origins.every_depth(origin), any);
    // A tensor's data has the origin of the tensor, whose own pointers no kernel writes.
    if (stores == Stores::Addresses || !values.object(id).is_tensor_data)
      origins.draw(origins.written_through(origin), any);
  }
}

Sighting joined(std::vector<Sighting> cases, Terms& terms) {
  Algebra algebra(terms);
  for (auto& entry : cases[0].pointers) {
    for (const Sighting& each : cases) {
      const std::optional<int64_t> most = each.pointers.at(entry.first).most_bytes;
      entry.second.is_lost = entry.second.is_lost || each.pointers.at(entry.first).is_lost;
      if (most) entry.second.most_bytes = std::min(*most, entry.second.most_bytes.value_or(*most));
    }
    const auto lacks_bytes = [&](const Sighting& each) { return !each.pointers.at(entry.first).bytes; };
    if (std::ranges::none_of(cases, lacks_bytes)) continue;
    for (Sighting& each : cases) each.pointers.at(entry.first).bytes = nullptr;
  }
  // The columns go by order, so an argument that one case leaves open must be open in all.
  std::map<lifted::ArgumentPosition, size_t> givers;
  for (const Sighting& each : cases) {
    for (const auto& entry : each.numbers) ++givers[entry.first];
  }
  for (Sighting& each : cases) {
    std::erase_if(each.numbers, [&](const auto& entry) { return givers.at(entry.first) < cases.size(); });
  }
  std::vector<std::vector<Term>> columns;
  Sighting result = cases[0];
  for (Sighting& each : cases) {
    result.is_cooperative = result.is_cooperative && each.is_cooperative;
    result.is_limit_sure = result.is_limit_sure && each.is_limit_sure;
    result.allowed_shared_bytes = std::min(result.allowed_shared_bytes, each.allowed_shared_bytes);
    for (const auto& [argument, bits] : each.floats) result.floats[argument].insert(bits.begin(), bits.end());
    size_t position = 0;
    each.for_each_value([&](Term& term) {
      columns.resize(std::max(columns.size(), position + 1));
      columns[position++].push_back(term);
    });
    std::erase_if(result.conditions, [&](Term condition) { return !llvm::is_contained(each.conditions, condition); });
  }
  // Terms that differ become an unknown, and the same one wherever they differ in the same way.
  std::map<std::vector<Term>, Term> unknowns;
  const std::function<Term(const std::vector<Term>&)> covering = [&](const std::vector<Term>& column) {
    if (llvm::all_equal(column)) return column[0];
    Term& unknown = unknowns[column];
    if (unknown) return unknown;
    Range hull = algebra.range(column[0]);
    for (const Term term : column) hull = hull.join(algebra.range(term));
    const ir::Type type = hull.low < 0 ? ir::Type::I64 : ir::Type::U64;
    return unknown = terms.unknown("varying", type, false, hull.within(Range::of(type)) ? hull : Range::of(type));
  };
  size_t position = 0;
  result.for_each_value([&](Term& term) { term = covering(columns[position++]); });
  return result;
}

}  // namespace kv::importer::host
