// Reads values as integers and as pointers.
#include "importer/host/values.hpp"

namespace kv::importer::host {

Term Values::bounded(Term term, unsigned bits) {
  if (term->size <= kLargestTerm) return term;
  return read_integer(*standing_for({Number{term}}, Origins::kWordBytes, {"value"}).as<Bytes>(), bits);
}

Term Values::integer(const Value& value, unsigned bits) {
  if (const auto* number = value.as<Number>(); number && number->term->is_bool() == (bits == 1)) {
    return bits == 1 ? number->term : algebra_.either_sign(number->term, bits);
  }
  if (const auto* bytes = value.as<Bytes>()) return read_integer(*bytes, bits);
  if (const auto* chosen = value.as<Choice>()) return bounded(chosen_integer(*chosen, bits), bits);
  if (const auto* known = value.as<Pointer>(); known && bits == 64) {
    lose(value);
    return algebra_.either_sign(address(*known), bits);
  }
  return read_integer(*standing_for(value, Origins::kWordBytes, {"value"}).as<Bytes>(), bits);
}

bool Values::is_unread_byte(const Value& value) const {
  const auto* bytes = value.as<Bytes>();
  return bytes && bytes->source != Bytes::kZeros && !integers_read_.contains({bytes->source, bytes->offset, 8});
}

Term Values::read_integer(const Bytes& bytes, unsigned bits) {
  if (bytes.source == Bytes::kZeros) return bits == 1 ? algebra_.truth(false) : algebra_.number(0);
  Term& read = integers_read_[{bytes.source, bytes.offset, bits}];
  if (read) return read;
  const Source& source = sources_[bytes.source];
  const Variable member = source.variable.member_at(bytes.offset);
  if (bits == 8 && member.is_bool()) {
    return read = algebra_.select(read_integer(bytes, 1), algebra_.number(1), algebra_.number(0));
  }
  read = algebra_.terms().unknown(member.name, integer_type(bits, !member.is_unsigned()), source.is_input, {},
                                  source.basis);
  if (bits == 64) addresses_[read] = pointer_origin(bytes);
  if (!source.is_computed() && source.basis != lifted::Basis::Given) note_given(read, pointer_origin(bytes));
  return read;
}

Term Values::chosen_integer(const Choice& choice, unsigned bits) {
  const auto arm = [&](const Value& value) {
    const Term term = integer(value, bits);
    if (bits == 1 || choice.condition->args.size() != 2) return term;
    // With the sign that the condition reads it by, a minimum or maximum is recognised.
    for (const Term compared : choice.condition->args) {
      if (compared->is_bool()) break;
      if (unwrapped(compared, bits) == unwrapped(term, bits)) return compared;
    }
    return term;
  };
  const Term then = arm(*choice.then);
  return algebra_.select(choice.condition, then, arm(*choice.otherwise));
}

Pointer Values::pointer(const Value& value) {
  if (const auto* known = value.as<Pointer>()) return *known;
  const auto* number = value.as<Number>();
  if (value == Value{Bytes{}} || (number && number->term->equals(0))) return {Pointer::kNull, algebra_.number(0)};
  if (const auto* bytes = value.as<Bytes>()) {
    Pointer& read = pointers_read_[{bytes->source, bytes->offset}];
    if (read.offset) return read;
    read = new_object(Object::Kind::Foreign, sources_[bytes->source].variable.member_at(bytes->offset).pointee());
    object(read.object).origin = pointer_origin(*bytes);
    object(read.object).is_hosts = sources_[bytes->source].is_unset;
    return read;
  }
  const Pointer made = new_object(Object::Kind::Foreign, {});
  draw(object(made.object).origin, value);
  // Pieces of an address keep no origin.
  std::set<Term> unknowns;
  if (number) collect_unknowns(number->term, unknowns);
  if (!unknowns.empty() && std::ranges::none_of(unknowns, [&](Term each) { return addresses_.contains(each); }))
    origins_.draw(object(made.object).origin, origins_.numbered());
  lose(value);
  return made;
}

void Values::for_each_pointer(const Value& value, const std::function<void(Term, const Pointer&)>& visit) {
  const std::function<void(const Value&, Term)> descend = [&](const Value& part, Term condition) {
    const auto* chosen = part.as<Choice>();
    if (!chosen) return visit(condition, pointer(part));
    descend(*chosen->then, algebra_.both(condition, chosen->condition));
    descend(*chosen->otherwise, algebra_.both(condition, algebra_.negation(chosen->condition)));
  };
  descend(value, algebra_.truth(true));
}

Term Values::address(const Pointer& pointer) {
  if (pointer.object == Pointer::kNull) return pointer.offset;
  Object& target = object(pointer.object);
  if (!target.address) {
    target.address =
        algebra_.terms().unknown(target.variable.name + "_address", ir::Type::I64, false, {}, lifted::Basis::Given);
    addresses_[target.address] = target.origin;
    origins_.draw(origins_.numbered(), target.origin);
    addressed_objects_[target.address] = pointer.object;
  }
  return algebra_.add(target.address, pointer.offset);
}

Term Values::is_null(const Pointer& pointer) {
  if (pointer.object == Pointer::kNull) return algebra_.compare(ir::Op::Equal, pointer.offset, algebra_.number(0));
  Object& target = object(pointer.object);
  if (target.type || (target.global && !target.global->hasExternalWeakLinkage())) return algebra_.truth(false);
  if (!pointer.offset->equals(0)) return algebra_.terms().unknown("is_null", ir::Type::Bool, false);
  if (!target.is_null)
    target.is_null =
        algebra_.terms().unknown(target.variable.name + "_is_null", ir::Type::Bool, false, {}, lifted::Basis::Given);
  return target.is_null;
}

}  // namespace kv::importer::host
