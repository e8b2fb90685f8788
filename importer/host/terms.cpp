#include "importer/host/terms.hpp"

#include <llvm/ADT/Hashing.h>

namespace kv::importer::host {

bool is_machine_width(unsigned bits) { return bits == 8 || bits == 16 || bits == 32 || bits == 64; }

ir::Type integer_type(unsigned bits, bool is_signed) {
  switch (bits) {
    case 1: return ir::Type::Bool;
    case 8: return is_signed ? ir::Type::I8 : ir::Type::U8;
    case 16: return is_signed ? ir::Type::I16 : ir::Type::U16;
    case 32: return is_signed ? ir::Type::I32 : ir::Type::U32;
    default: return is_signed ? ir::Type::I64 : ir::Type::U64;
  }
}

void collect_unknowns(Term term, std::set<Term>& unknowns) {
  if (term->form == Form::Unknown) unknowns.insert(term);
  for (const Term arg : term->args) collect_unknowns(arg, unknowns);
}

Congruence congruence(Term term) {
  if (term->is_constant()) return {0, term->value};
  if (!term->is(ir::Op::Add) && !term->is(ir::Op::Subtract) && !term->is(ir::Op::Multiply)) return {1, 0};
  const Congruence a = congruence(term->args[0]), b = congruence(term->args[1]);
  if (term->is(ir::Op::Add)) return {gcd(a.step, b.step), a.residue + b.residue};
  if (term->is(ir::Op::Subtract)) return {gcd(a.step, b.step), a.residue - b.residue};
  if (b.step != 0) return {1, 0};
  return {abs(a.step * b.residue), a.residue * b.residue};
}

size_t Terms::Hash::operator()(const Key& key) const {
  const auto& [form, op, type, args, place, value] = key;
  return llvm::hash_combine(form, op, type, llvm::hash_combine_range(args), place, value.get_si());
}

Term Terms::constant(ir::Type type, const Integer& value) {
  if (!value.fits_slong_p()) return intern({.type = type, .value = value});
  Term& made = constants_[type == ir::Type::Bool ? 1 : 0][value.get_si()];
  if (!made) made = intern({.type = type, .value = value});
  return made;
}

Term Terms::negation(Term condition) {
  using ir::Op;
  if (condition->is_constant()) return constant(ir::Type::Bool, 1 - condition->value);
  if (condition->is(Op::Not)) return condition->args[0];
  if (condition->opposite) return condition->opposite;
  const auto make = [&](Op op, std::vector<Term> args) {
    return condition->opposite =
               intern({.form = Form::Operation, .op = op, .type = ir::Type::Bool, .args = std::move(args)});
  };
  const std::vector<Term>& args = condition->args;
  switch (condition->op) {
    case Op::And: return make(Op::Or, {negation(args[0]), negation(args[1])});
    case Op::Or: return make(Op::And, {negation(args[0]), negation(args[1])});
    case Op::Equal: return make(Op::NotEqual, args);
    case Op::NotEqual: return make(Op::Equal, args);
    case Op::Less: return make(Op::LessEqual, {args[1], args[0]});
    case Op::LessEqual: return make(Op::Less, {args[1], args[0]});
    default: return make(Op::Not, {condition});
  }
}

Term Terms::intern(Node node) {
  Key key{node.form, node.op, node.type, node.args, node.place, node.value};
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  std::vector<Term> plain_args;
  for (const Term arg : node.args) {
    plain_args.push_back(arg->plain);
    node.size += arg->size;
  }
  if (node.is_check()) {
    node.plain = plain_args[0];
  } else if (plain_args != node.args) {
    node.plain = intern({.form = node.form, .op = node.op, .type = node.type, .args = plain_args});
  }
  Node& made = nodes_.emplace_back(std::move(node));
  if (!made.plain) made.plain = &made;
  return known_[std::move(key)] = &made;
}

Term Terms::unknown(std::string name, ir::Type type, bool is_input, const std::optional<Range>& bounds,
                    std::optional<lifted::Basis> basis) {
  Node& made =
      nodes_.emplace_back(Node{.form = Form::Unknown,
                               .type = type,
                               .name = std::move(name),
                               .bounds = bounds.value_or(Range::of(type)),
                               .is_input = is_input,
                               .basis = basis.value_or(is_input ? lifted::Basis::Given : lifted::Basis::Computed)});
  return made.plain = &made;
}

}  // namespace kv::importer::host
