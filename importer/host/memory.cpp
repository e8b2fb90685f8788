#include "importer/host/memory.hpp"

namespace kv::importer::host {
namespace {

constexpr int64_t kFarthest = int64_t{1} << 40;  // contents are kept for offsets up to this, either way
constexpr int64_t kMostEntries = 32;             // of an array that is read at an unknown index
constexpr size_t kMostCells = 512;

std::optional<int64_t> kept_offset(const Pointer& pointer, int64_t size) {
  if (!pointer.offset->is_constant() || abs(pointer.offset->value) + size >= kFarthest) return {};
  return pointer.offset->value.get_si();
}

// Exact if the entries go in equal steps and the file's code decides the index. Otherwise it has only their range and
// their stride: a contract would be assumed of a term in a caller's index.
Term table_entry(const std::vector<Integer>& entries, Term index, Algebra& algebra) {
  const auto linear = [&](Term count, const Integer& step, const Integer& start) {
    return algebra.add(algebra.arithmetic(ir::Op::Multiply, count, algebra.number(step)), algebra.number(start));
  };
  const Integer step = entries.size() > 1 ? Integer(entries[1] - entries[0]) : Integer(0);
  const auto breaks_step = [&](const Integer& a, const Integer& b) { return b - a != step; };
  std::set<Term> unknowns;
  collect_unknowns(index, unknowns);
  const bool is_counted =
      std::ranges::any_of(unknowns, [](Term each) { return each->basis == lifted::Basis::Computed; });
  if ((is_counted || step == 0) && std::ranges::adjacent_find(entries, breaks_step) == entries.end()) {
    index = algebra.arithmetic(ir::Op::Max, index, algebra.number(0));
    return linear(algebra.arithmetic(ir::Op::Min, index, algebra.number(entries.size() - 1)), step, entries[0]);
  }
  const auto [low, high] = std::ranges::minmax(entries);
  Integer stride = 0;
  for (const Integer& entry : entries) stride = gcd(stride, entry - low);
  const Range steps{0, (high - low) / stride};
  const ir::Type type = steps.within(Range::of(ir::Type::I32)) ? ir::Type::I32 : ir::Type::U64;
  return linear(algebra.terms().unknown("entry", type, true, steps.meet(Range::of(type)), lifted::Basis::Lost), stride,
                low);
}

}  // namespace

std::shared_ptr<const Cells> Memory::unknown_contents(int object, std::optional<lifted::Basis> basis) {
  const Object& target = values_.object(object);
  const Value any = basis ? values_.result(target.variable, true, *basis, target.origin)
                          : values_.unknown(target.variable, true, target.origin);
  const int source = any.as<Bytes>()->source;
  return std::make_shared<const Cells>(Cells{{-kFarthest, 2 * kFarthest, {Bytes{source, -kFarthest}}}});
}

std::shared_ptr<const Cells> Memory::contents(const State& state, int object) {
  if (const auto found = state.written.find(object); found != state.written.end()) return found->second;
  const Object& target = values_.object(object);
  std::shared_ptr<const Cells>& cells = unwritten_[{object, target.is_exposed ? state.epoch : -1}];
  if (cells) return cells;
  if (target.starts_as_zeros)
    return cells = std::make_shared<const Cells>(Cells{{-kFarthest, 2 * kFarthest, {Bytes{}}}});
  cells = unknown_contents(object);
  if (target.type && !target.is_exposed) values_.mark_unset(*cells->front().value.as<Bytes>());
  auto* variable = llvm::dyn_cast_or_null<llvm::GlobalVariable>(target.global);
  if (variable && target.kind == Object::Kind::ReadOnly) {
    const Cell initial{0, target.bytes->value.get_si(), values_.constant(*variable->getInitializer())};
    cells = std::make_shared<const Cells>(values_.spliced(*cells, initial));
  }
  return cells;
}

Value Memory::load(const State& state, const Value& address, int64_t size) {
  const auto* chosen = address.as<Choice>();
  if (!chosen) return load_from(state, values_.pointer(address), size);
  const Value then = load(state, *chosen->then, size);
  return values_.choice(chosen->condition, then, load(state, *chosen->otherwise, size));
}

Value Memory::load_from(const State& state, const Pointer& pointer, int64_t size) {
  const Object& target = values_.object(pointer.object);
  const std::optional<int64_t> offset = kept_offset(pointer, size);
  if (offset && target.kind == Object::Kind::Device) {
    return {Bytes{values_.unknown({target.variable.name}, true, target.origin).as<Bytes>()->source, *offset}};
  }
  const std::shared_ptr<const Cells> cells = contents(state, pointer.object);
  if (offset) return Values::bundle(values_.slice(*cells, *offset, size));
  if (target.kind != Object::Kind::Device && target.bytes && target.bytes->is_constant() &&
      target.bytes->value < kFarthest) {
    if (std::optional<Value> entry = entry_of(*cells, target.bytes->value.get_si(), pointer.offset, size))
      return std::move(*entry);
  }
  Value any = values_.unknown({target.variable.name}, true);
  const int parts = values_.origins().every_part(values_.whole_origin(*any.as<Bytes>()));
  values_.origins().draw(parts, values_.origins().contents(target.origin));
  values_.draw(parts, {Bundle{cells}});
  values_.lose({Bundle{cells}});
  return any;
}

// Of an array that is short, or holds only constants. The host reads nothing outside it.
std::optional<Value> Memory::entry_of(const Cells& cells, int64_t bytes, Term offset, int64_t size) {
  const auto [step, residue] = congruence(offset);
  if (step <= 0 || bytes > step * kLongestTable) return {};
  const Integer first = (residue % step + step) % step;
  const bool is_short = bytes <= step * kMostEntries;
  std::vector<Value> entries;
  std::vector<Integer> constants;
  for (Integer at = first; at + size <= bytes; at += step) {
    entries.push_back(Values::bundle(values_.slice(cells, at.get_si(), size)));
    if (is_short) continue;
    const auto* number = entries.back().as<Number>();
    const bool is_zero = entries.back() == Value{Bytes{}};
    if (!is_zero && !(number && number->term->is_constant())) return {};
    constants.push_back(is_zero ? Integer(0) : number->term->value);
  }
  if (entries.empty()) return {};
  if (!is_short) {
    const Term distance = algebra_.arithmetic(ir::Op::Subtract, offset, algebra_.number(first));
    return Value{
        Number{table_entry(constants, algebra_.arithmetic(ir::Op::Divide, distance, algebra_.number(step)), algebra_)}};
  }
  Value value = entries.back();
  for (auto i = static_cast<long>(entries.size()) - 2; i >= 0; --i) {
    value =
        values_.choice(algebra_.compare(ir::Op::Equal, offset, algebra_.number(first + step * i)), entries[i], value);
  }
  return value;
}

void Memory::store(State& state, const Value& address, int64_t size, const Value& value) {
  values_.for_each_pointer(address,
                           [&](Term condition, const Pointer& to) { store_to(state, to, size, value, condition); });
}

void Memory::trace_store(const Object& target, std::optional<int64_t> offset, int64_t size, const Value& value) {
  Origins& origins = values_.origins();
  const auto draw = [&](int origin) {
    is_too_short_for_address(size) ? values_.draw_numbers(origin, value) : values_.draw(origin, value, size);
  };
  if (offset) {
    values_.draw_stored(target.origin, {*offset, size, value});
  } else {
    draw(origins.every_part(target.origin));
  }
  if (target.kind == Object::Kind::Foreign) draw(origins.written_through(target.origin));
}

void Memory::store_to(State& state, const Pointer& pointer, int64_t size, const Value& value, Term condition) {
  const Object& target = values_.object(pointer.object);
  const std::optional<int64_t> offset = kept_offset(pointer, size);
  const std::shared_ptr<const Cells> cells = contents(state, pointer.object);
  trace_store(target, offset, size, value);
  if (!offset || target.kind == Object::Kind::Device || target.kind == Object::Kind::ReadOnly ||
      cells->size() > kMostCells) {
    values_.lose(value);
    return scramble_object(state, pointer.object);
  }
  Cell written{*offset, size, value};
  if (!condition->equals(1)) written.value = values_.choice(condition, value, load_from(state, pointer, size));
  Cells result = values_.spliced(*cells, written);

  if (target.is_exposed || target.global) values_.lose(value);
  note_write(state, pointer.object);
  state.written[pointer.object] = std::make_shared<const Cells>(std::move(result));
}

// Forgets the objects that may be this one under another name.
void Memory::note_write(State& state, int object) {
  const Object& target = values_.object(object);
  if (target.map_copy != 0) state.written[target.map_copy] = unknown_contents(target.map_copy);
  if (!target.is_exposed) return;
  if (target.kind == Object::Kind::Foreign) return forget_exposed(state);
  std::erase_if(state.written,
                [&](const auto& entry) { return values_.object(entry.first).kind == Object::Kind::Foreign; });
  state.epoch = ++epochs_;
}

void Memory::scramble(State& state, const Value& address, std::optional<lifted::Basis> basis) {
  values_.for_each_pointer(address,
                           [&](Term, const Pointer& pointer) { scramble_object(state, pointer.object, basis); });
}

void Memory::scramble_object(State& state, int object, std::optional<lifted::Basis> basis) {
  const Object::Kind kind = values_.object(object).kind;
  if (kind == Object::Kind::ReadOnly) return;
  values_.lose({Bundle{contents(state, object)}});
  mark_lost(state);
  note_write(state, object);
  if (kind != Object::Kind::Device) state.written[object] = unknown_contents(object, basis);
}

void Memory::forget_exposed(State& state) {
  for (const auto& [object, cells] : state.written) {
    if (values_.object(object).is_exposed) values_.lose({Bundle{cells}});
  }
  mark_lost(state);
  std::erase_if(state.written, [&](const auto& entry) { return values_.object(entry.first).is_exposed; });
  state.epoch = ++epochs_;
}

void Memory::walk(const State& state, std::vector<int> pending, const std::function<void(int)>& visit) {
  for (std::set<int> seen; !pending.empty();) {
    const int object = pending.back();
    pending.pop_back();
    if (!seen.insert(object).second) continue;
    visit(object);
    const Object& found = values_.object(object);
    if (state.written.contains(object) || (found.kind == Object::Kind::ReadOnly && found.bytes)) {
      collect_objects({Bundle{contents(state, object)}}, pending);
    }
  }
}

void Memory::mark_lost(const State& state) {
  // Reading a constant for the first time may lose more.
  for (std::vector<int> lost = values_.take_lost(); !lost.empty(); lost = values_.take_lost()) {
    walk(state, std::move(lost), [&](int id) {
      Object& object = values_.object(id);
      if (object.kind == Object::Kind::Device) object.is_lost = true;
      if (object.map_copy != 0) values_.lose({Pointer{object.map_copy, algebra_.number(0)}});
      if (object.global) lost_globals_.push_back(object.global);
      if (object.kind == Object::Kind::Private && !std::exchange(object.is_exposed, true)) exposed_.push_back(id);
    });
  }
}

std::vector<llvm::GlobalValue*> Memory::expose_lost(const State& state) {
  mark_lost(state);
  return std::exchange(lost_globals_, {});
}

int Memory::exposed_among(int first_objects) const {
  return static_cast<int>(
      std::ranges::count_if(exposed_, [&](int id) { return id < first_objects || values_.object(id).global; }));
}

bool Memory::reaches(const State& state, const Value& value, const std::function<bool(const Object&)>& is_wanted) {
  std::vector<int> objects;
  collect_objects(value, objects);
  bool found = false;
  walk(state, std::move(objects), [&](int id) { found = found || is_wanted(values_.object(id)); });
  return found;
}

void Memory::for_each_run(const Cells& a, const Cells& b, const std::function<void(const Cell&, const Value&)>& visit) {
  for (size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    const int64_t a_end = a[i].offset + a[i].size, b_end = b[j].offset + b[j].size;
    const int64_t start = std::max(a[i].offset, b[j].offset), size = std::min(a_end, b_end) - start;
    const Cell first{start, size, values_.part(a[i], start, size)};
    visit(first, values_.part(b[j], start, size));
    if (a_end <= b_end) ++i;
    if (b_end <= a_end) ++j;
  }
}

Term Memory::merge(State& state, const State& other) {
  constexpr size_t kLongestBranch = 64;
  const auto [own_start, other_start] = std::ranges::mismatch(state.path, other.path);
  const std::span<const Term> own(own_start, state.path.end()), others(other_start, other.path.end());
  const auto summary = [&](std::span<const Term> conditions) {
    int size = 0;
    size_t count = 0;
    while (count < std::min(conditions.size(), kLongestBranch) &&
           size + conditions[count]->size < Values::kLargestTerm / 2) {
      size += conditions[count++]->size + 1;
    }
    std::vector<Term> kept(conditions.begin(), conditions.begin() + static_cast<ptrdiff_t>(count));
    if (count < conditions.size()) kept.push_back(algebra_.terms().unknown("is_reached", ir::Type::Bool, false));
    return algebra_.all(kept);
  };
  const bool forks = !own.empty() && !others.empty() && algebra_.negation(own[0]) == others[0];
  const Term reached = summary(own), condition = forks ? own[0] : reached;
  const Term joined = algebra_.either(reached, summary(others));
  state.path.erase(own_start, state.path.end());
  if (!joined->equals(1)) state.path.push_back(joined);

  std::set<int> objects;
  for (const auto& entry : state.written) objects.insert(entry.first);
  for (const auto& entry : other.written) objects.insert(entry.first);
  for (const int object : objects) {
    const std::shared_ptr<const Cells> a = contents(state, object), b = contents(other, object);
    if (a == b) continue;
    Cells cells;
    for_each_run(*a, *b, [&](const Cell& first, const Value& second) {
      cells.push_back({first.offset, first.size, values_.choice(condition, first.value, second)});
    });
    state.written[object] = std::make_shared<const Cells>(std::move(cells));
  }
  if (state.epoch != other.epoch) state.epoch = ++epochs_;
  if (state.configurations != other.configurations) state.configurations = {{}};
  return condition;
}

}  // namespace kv::importer::host
