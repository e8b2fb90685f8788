#include "checker/ensures/memory.hpp"

#include <algorithm>

#include "checker/safety/instances.hpp"

namespace kv::ensures {

using checker::Coordinates;
using checker::EventKind;
using checker::Moment;
using checker::Source;

namespace {

// By the iterations of the loops that the two share, and then by `in_text`.
Formula earlier(const Moment& first, const Coordinates& first_at, const Moment& second, const Coordinates& second_at,
                Formula in_text) {
  Formula result = in_text;
  for (auto level = std::ranges::mismatch(first.loops, second.loops).in1 - first.loops.begin(); level-- > 0;) {
    const Term a = first_at.iterations[level];
    const Term b = second_at.iterations[level];
    result = result.is_true() ? at_most(a, b) : less(a, b) || (at_most(a, b) && result);
  }
  return result;
}

}  // namespace

Memory::Memory(const checker::Model& model, const checker::Provenance& provenance)
    : model_(model), provenance_(provenance) {
  for (size_t i = 0; i < model.events.size(); ++i) {
    const checker::Event& event = model.events[i];
    if (event.kind != EventKind::Write && event.kind != EventKind::Atomic) continue;
    const Term value = provenance.stored.contains(i) ? provenance.stored.at(i) : Term();
    writes_.push_back({event.memory,
                       {event.loops, event.guard, event.facts},
                       i,
                       event.indices,
                       event.footprint,
                       value,
                       Term(),
                       event.kind == EventKind::Atomic});
    for (int line = 1; line < event.lines; ++line) {
      Write next = writes_.back();
      next.indices[0] = next.indices[0] + event.pitch;
      logic::Substitution one_line_on;
      one_line_on.bind(provenance.lane, provenance.lane + event.footprint[0]);
      if (value) next.value = one_line_on(next.value);
      writes_.push_back(std::move(next));
    }
  }
  for (const checker::LocalWrite& write : provenance.local_writes) {
    writes_.push_back({write.symbol, write.moment, write.moment.local_writes, {write.offset}, {write.width}});
    if (provenance.divergent_fragments.contains(write.symbol)) continue;
    writes_.back().value = write.value;
    writes_.back().previous = write.previous;
  }
  std::map<ir::SymbolId, std::vector<const Source*>> loads;
  for (const auto& [function, source] : provenance.sources) {
    if (source.kind == Source::Kind::Load && !source.after_launch) loads[source.symbol].push_back(&source);
  }
  for (Write& write : writes_) {
    if (write.value) write.value = settled(write.value, model.kernel->symbols[write.symbol].type);
    find_previous(write, loads[write.symbol]);
  }
}

void Memory::find_previous(Write& write, const std::vector<const Source*>& loads) const {
  if (!write.value || std::ranges::any_of(write.footprint, [](int64_t width) { return width != 1; })) return;
  if (write.atomic) {
    // An integer wraps.
    if (is_float(model_.kernel->symbols[write.symbol].type)) write.previous = model_.store->constant(0);
    return;
  }
  size_t undisturbed_from = 0;
  for (const Write* other = writes_.data(); other != &write; ++other) {
    if (other->symbol == write.symbol) undisturbed_from = other->position + 1;
  }
  model_.store->spend((writes_.size() + loads.size()) / 8);
  const Coordinates at = model_.coordinates(write.moment.loops);
  const auto variables = std::ranges::count_if(at.flat(), [](Term axis) { return !axis.is_constant(); });
  for (const Source* load : loads) {
    if (position(*load) < undisturbed_from || position(*load) > write.position) continue;
    if (load->moment.loops != write.moment.loops || load->moment.guard != write.moment.guard) continue;
    if (std::ssize(load->application.as_atom()->args) == variables && cell(*load) == write.indices) {
      write.previous = load->application;
    }
  }
}

size_t Memory::position(const Source& load) const {
  return is_local(load.symbol) ? load.moment.local_writes : load.moment.events;
}

std::vector<Term> Memory::cell(const Source& load) const {
  if (!is_local(load.symbol) || model_.kernel->symbols[load.symbol].fragment) return load.operands;
  Term offset = model_.store->constant(0);
  for (size_t i = 0; i < load.operands.size(); ++i) offset = offset + load.operands[i] * model_.strides[load.symbol][i];
  return {offset};
}

logic::Substitution Memory::placed(const Writer& writer) const {
  return checker::placed_at(model_, {.loops = writer.write->moment.loops}, writer.at);
}

Formula Memory::reaches(const Writer& writer, const Source& load) const {
  const Write& write = *writer.write;
  demand(write.symbol == load.symbol, "the writer writes something else");
  logic::Substitution place = placed(writer);
  std::vector<Formula> parts = {place(executes(write.moment))};
  const std::vector<Term> wanted = cell(load);
  for (size_t i = 0; i < wanted.size(); ++i) {
    parts.push_back(below(wanted[i] - place(write.indices[i]), model_.store->constant(write.footprint[i])));
  }
  if (!load.after_launch) {
    const Coordinates reader = model_.coordinates(load.moment.loops);
    parts.push_back(checker::same(writer.at.block, reader.block));
    if (is_local(load.symbol)) parts.push_back(checker::same(writer.at.thread, reader.thread));
    parts.push_back(
        earlier(write.moment, writer.at, load.moment, reader, model_.store->truth(write.position < position(load))));
  }
  return model_.store->all(parts);
}

Formula Memory::intervenes(const Writer& writer, const std::optional<Writer>& base, const Source& load) const {
  if (!base) return reaches(writer, load);
  return reaches(writer, load) && earlier(base->write->moment, base->at, writer.write->moment, writer.at,
                                          model_.store->truth(base->write->position < writer.write->position));
}

Memory::Writer Memory::any_instance(const Write& write, const std::optional<Writer>& base, const Source& load,
                                    const std::function<Term()>& variable) const {
  Coordinates at = model_.coordinates(write.moment.loops);
  const auto release = [&](auto& axes) {
    for (Term& axis : axes) axis = axis.is_constant() ? axis : variable();
  };
  if (load.after_launch && base) at.block = base->at.block;
  if (load.after_launch && !base) release(at.block);
  if (!is_local(load.symbol)) release(at.thread);
  release(at.iterations);
  return {&write, at};
}

Formula Memory::rival(const Write& write, const std::optional<Writer>& base, const Source& load) const {
  int named = 0;
  const Writer writer = any_instance(write, base, load, [&] {
    return model_.store->apply({logic::Role::Rival, named++});
  });
  return intervenes(writer, base, load) && placed(writer)(write.moment.facts);
}

Term Memory::base_value(const std::optional<Writer>& base, const Source& load) const {
  if (!base) {
    demand(model_.kernel->symbols[load.symbol].space == ir::Space::Buffer, "only a buffer has contents at launch");
    return model_.store->apply(logic::Function::argument(load.symbol), load.operands);
  }
  const Write& write = *base->write;
  demand(write.value && !write.atomic, "what that writer stores is not known");
  return in_cell(write.value, *base, load);
}

Term Memory::in_cell(Term value, const Writer& writer, const Source& load) const {
  const Write& write = *writer.write;
  const std::vector<Term> wanted = cell(load), first = placed(writer)(write.indices);
  Term position = model_.store->constant(0);
  for (size_t i = 0; i < first.size(); ++i) {
    if (write.footprint[i] > 1) position = position * write.footprint[i] + wanted[i] - first[i];
  }
  logic::Substitution place = placed(writer);
  place.bind(provenance_.lane, position);
  return place(value);
}

bool Memory::is_last_writer(Atom coordinate) {
  return coordinate->has_role(logic::Role::Rival) && coordinate->function.copy == logic::Copy::Other;
}

Formula Memory::has_origin(const Source& load) const {
  logic::Store& store = *model_.store;
  const Atom loaded = load.application.as_atom();
  const logic::Function coordinate = {logic::Role::Rival, loaded->function.owner, loaded->function.index,
                                      logic::Copy::Other};
  std::vector<Formula> origins;
  // Any other cell is ready when it is read, and an `out` buffer is covered when the launch has ended.
  const ir::Symbol& symbol = model_.kernel->symbols[load.symbol];
  if (symbol.space == ir::Space::Buffer && symbol.direction != ir::Direction::Out) {
    origins.push_back(equal(load.application, base_value(std::nullopt, load)));
  }
  store.spend(writes_.size() / 8);
  for (const Write& write : writes_) {
    if (write.symbol != load.symbol) continue;
    int axis = 0;
    const Writer writer = any_instance(write, std::nullopt, load, [&] {
      std::vector<Term> args = loaded->args;
      for (const int part : {static_cast<int>(loaded->function.role), axis++}) args.push_back(store.constant(part));
      return store.apply(coordinate, std::move(args));
    });
    const Formula wrote = reaches(writer, load) && placed(writer)(write.moment.facts);
    const bool is_known = write.value && !write.atomic;
    origins.push_back(is_known ? wrote && equal(load.application, base_value(writer, load)) : wrote);
  }
  return store.any(std::move(origins));
}

}  // namespace kv::ensures
