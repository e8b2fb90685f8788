// Variables that take their value from one of several places.
#include <numeric>

#include "checker/ir/query.hpp"
#include "importer/lift/lifter.hpp"

namespace kv::importer {
namespace {

// Either sign means the same. The one that its uses have spares conversions.
bool is_used_unsigned(const llvm::Value& value) {
  if (!value.getType()->isIntegerTy()) return false;
  int votes = value_bytes(value.getType()) < 4 ? 1 : 0;
  for (const llvm::User* user : value.users()) {
    const auto* test = llvm::dyn_cast<llvm::ICmpInst>(user);
    const unsigned opcode = llvm::Operator::getOpcode(user);
    using llvm::Instruction;
    if ((test && test->isUnsigned()) || primitive_of(user) == Primitive::Await ||
        llvm::is_contained({Instruction::ZExt}, opcode) ||
        llvm::is_contained({Instruction::UDiv, Instruction::URem, Instruction::LShr}, opcode)) {
      ++votes;
    }
    const auto* operation = llvm::dyn_cast<llvm::OverflowingBinaryOperator>(user);
    if ((test && test->isSigned()) || opcode == Instruction::SExt || (operation && operation->hasNoSignedWrap()))
      votes -= 2;
  }
  return votes > 0;
}

}  // namespace

ir::SymbolId Lifter::merge_variable(const llvm::Value& owner, size_t leaf, std::string_view role, Type type) {
  const auto [entry, is_new] = merge_variables_.try_emplace({&owner, leaf, role});
  if (!is_new) return entry->second;
  if (role.empty() && is_integer(type)) type = integer_type(ir::bytes(type), !is_used_unsigned(owner));
  const std::string name = source_name(owner);
  return entry->second = out_.local((name.empty() ? "chosen" : name) + std::string(role), type);
}

Lifter::Assignments Lifter::merge(const llvm::Value& owner, const Value& value) {
  Assignments assignments;
  const std::vector<Type> types = piece_types(owner.getType());
  int64_t byte = 0;
  for (size_t leaf = 0; leaf < types.size(); byte += ir::bytes(types[leaf++])) {
    const Value part = slice(value, byte, ir::bytes(types[leaf]));
    Merge& facts = facts_.merges[{&owner, leaf}];
    Expr is_set = out_.truth(true);
    for (const Piece& piece : part) {
      if (!piece.is_set) continue;
      is_set = out_.binary(ir::Op::And, std::move(is_set), *piece.is_set);
      const auto is_users = [&](size_t local) { return !prepared_.locals()[local].may_stay_unset; };
      if (!facts.unset || (is_users(piece.local) && !is_users(*facts.unset))) {
        facts_.learn(facts.unset, std::optional(piece.local));
      }
    }
    if (facts.unset) assignments.emplace_back(merge_variable(owner, leaf, "_is_set", Type::Bool), is_set);
    if (part.size() == 1 && !part[0].address && rewrite::is_constant(is_set, 0)) continue;

    if (part[0].address || owner.getType()->isPointerTy() || !facts.targets.empty()) {
      merge_address(owner, leaf, unchecked_address(part), assignments);
    } else {
      const ir::SymbolId variable = merge_variable(owner, leaf, "", types[leaf]);
      assignments.emplace_back(variable, bits(part, out_.symbols[variable].type));
    }
  }
  return assignments;
}

void Lifter::merge_address(const llvm::Value& owner, size_t leaf, const Address& address, Assignments& assignments) {
  Merge& facts = facts_.merges[{&owner, leaf}];
  for (const ObjectId id : address.targets) facts_.learn_member(facts.targets, id);
  facts_.learn(facts.unit, std::gcd(facts.unit, std::gcd(address.stride(), address.constant)));
  facts_.learn(facts.forms, facts.forms | address.known_forms());
  facts_.learn(facts.wraps, facts.wraps || address.wraps);
  if (address.targets != std::set{kNull}) {
    facts_.learn(facts.member,
                 std::optional(facts.member.value_or(address.member) == address.member ? address.member : Stretch{}));
    const int64_t bytes = address.window ? address.window->bytes : 0;
    if (!facts.window_bytes && address.window) {
      facts.window_element = address.window->element;
      facts.window_name = address.window->name;
    }
    facts_.learn(facts.window_bytes, std::optional(facts.window_bytes.value_or(bytes) == bytes ? bytes : 0));
  }

  const auto set = [&](std::string_view role, Expr value) {
    assignments.emplace_back(merge_variable(owner, leaf, role, value.type), std::move(value));
  };
  Address exact = address;
  exact.wraps = false;
  if (facts.unit != 0) set("_at", offset(exact, facts.unit));
  if (facts.targets.size() > 1)
    set("_in", by_target(address, [&](ObjectId id) { return out_.constant(Type::I32, id); }));
  if (facts.window_bytes > 0 && address.window) set("_from", address.window->start);
}

// As if all values were read before any variable is written.
void Lifter::assign_together(Assignments assignments) {
  std::erase_if(assignments, [](const auto& each) { return each.second.symbol == each.first; });
  std::set<ir::SymbolId> written;
  for (auto& [variable, value] : assignments) {
    bool is_stale = false;
    ir::walk(value, [&](const Expr& part) { is_stale = is_stale || written.contains(part.symbol); });
    if (is_stale) {
      const ir::SymbolId copy = out_.local("next", value.type);
      out_.assign(copy, std::exchange(value, out_.read(copy)));
    }
    written.insert(variable);
  }
  for (auto& [variable, value] : assignments) out_.assign(variable, std::move(value));
}

Value Lifter::merged(const llvm::Value& owner) {
  Value whole;
  const std::vector<Type> types = piece_types(owner.getType());
  for (size_t leaf = 0; leaf < types.size(); ++leaf) {
    const Merge& facts = facts_.merges[{&owner, leaf}];
    const auto read = [&](std::string_view role, Type type) {
      return out_.read(merge_variable(owner, leaf, role, type));
    };
    Piece& piece = whole.emplace_back(Piece{out_.constant(types[leaf], 0)});
    if (facts.unset) {
      piece.is_set = read("_is_set", Type::Bool);
      piece.local = *facts.unset;
    }
    if (facts.targets.empty()) {
      if (!owner.getType()->isPointerTy()) piece.number = read("", types[leaf]);
      continue;
    }
    Address& address =
        piece.address.emplace(Address{.targets = facts.targets, .wraps = facts.wraps, .forms = facts.forms});
    if (facts.targets.size() == 1) address.member = facts.member.value_or(Stretch{});
    if (facts.unit != 0) address.absorbed.reset();
    if (facts.targets.size() > 1) address.selector = read("_in", Type::I32);
    if (facts.unit != 0) address.terms.push_back({read("_at", Type::I64), facts.unit});
    if (facts.window_bytes > 0) {
      address.window = {read("_from", Type::I64), *facts.window_bytes, facts.window_element, facts.window_name};
    }
  }
  return whole;
}

Value Lifter::select(const llvm::SelectInst& choice) {
  Expr condition = number(choice.getCondition(), type_of(choice.getCondition()->getType()));
  const Value a = value(choice.getTrueValue()), b = value(choice.getFalseValue());
  const auto is_plain = [](const Value& arm) { return arm.size() == 1 && !arm[0].address && !arm[0].is_set; };
  if (is_plain(a) && is_plain(b) && !choice.getType()->isPointerTy()) {
    const Type type = (rewrite::is_constant(a[0].number) ? b : a)[0].number.type;
    return {{out_.make(ir::Op::Select, type, std::move(condition), bits(a, type), bits(b, type))}};
  }
  Writer::Statements body = out_.nested([&] { assign_together(merge(choice, a)); });
  out_.branch(std::move(condition), std::move(body), out_.nested([&] { assign_together(merge(choice, b)); }));
  return merged(choice);
}

}  // namespace kv::importer
