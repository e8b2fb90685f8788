#include "importer/host/terms.hpp"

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

Term Terms::unknown(std::string name, ir::Type type, bool is_input, const std::optional<Range>& bounds) {
  Node& made = nodes_.emplace_back(Node{.form = Form::Unknown,
                                        .type = type,
                                        .name = std::move(name),
                                        .bounds = bounds.value_or(Range::of(type)),
                                        .is_input = is_input});
  return made.plain = &made;
}

}  // namespace kv::importer::host
