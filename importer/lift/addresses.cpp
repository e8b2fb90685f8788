// Pointers, and the integers that are made from them.
#include <llvm/IR/GetElementPtrTypeIterator.h>

#include <numeric>

#include "importer/lift/lifter.hpp"

namespace kv::importer {
namespace {

// A constant this large is kept as a term, so that sums of constants never overflow here.
constexpr int64_t kLargestFolded = int64_t{1} << 31;
// A pointer that is kept in a local or shared array is the number of its object times this, plus its offset.
constexpr int64_t kObjectDistance = int64_t{1} << 50;

void add_term(Address& address, Address::Term term) {
  const Integer& index = term.index.value;
  const bool is_inside = term.extent == 0 || (index >= 0 && index < term.extent);
  if (rewrite::is_constant(term.index) && is_inside && abs(index * term.scale) < kLargestFolded) {
    address.constant += index.get_si() * term.scale;
  } else if (term.scale != 0) {
    address.terms.push_back(std::move(term));
  }
}

// After arithmetic, an earlier subscript may have been one past its array's end.
void end_subscripts(Address& address) {
  for (Address::Term& term : address.terms) term.extent = term.is_settled ? term.extent : 0;
  if (address.window) address.window->is_subscripted = false;
}

}  // namespace

int64_t Address::stride() const {
  int64_t common = 0;
  for (const Term& term : terms) common = std::gcd(common, term.scale);
  return common;
}

Value Lifter::pointer(Address address, Type type) { return {{Expr{.type = type}, std::move(address)}}; }

Address Lifter::address(const Value& value) {
  if (value.size() == 1 && value[0].is_set && (value[0].address || rewrite::is_constant(value[0].number))) {
    checked(value[0]);
    return unchecked_address(value);
  }
  Value set;
  for (const Piece& piece : value) set.push_back(checked(piece));
  return unchecked_address(set);
}

Address Lifter::unchecked_address(const Value& value) {
  if (value.size() == 1 && value[0].address) return *value[0].address;
  int64_t bytes = 0;
  for (const Piece& piece : value) bytes += piece.bytes();
  const Expr raw = out_.with_sign(out_.convert(bits(value, integer_type(bytes, false)), Type::U64), true);
  if (rewrite::is_constant(raw, 0)) return {{kNull}};
  const ObjectId holder = value[0].buffer;
  if (bytes != 8 || holder == kNull ||
      llvm::any_of(value, [&](const Piece& piece) { return piece.buffer != holder; })) {
    return {.targets = {kUntracked}, .terms = {{raw}}};
  }
  if (facts_[holder].is_written) refuse("a pointer that is read from global memory which the kernel also writes");
  const ObjectId all =
      facts_.find_or_add(nullptr, {.kind = Object::Kind::Indirect, .variable = {"pointed_to"}, .span = out_.here});
  return {.targets = {all}, .terms = {{raw}}};
}

Address Lifter::step(const llvm::GEPOperator& operation) {
  if (!operation.getType()->isPointerTy()) refuse("a vector of pointers");
  const llvm::Value* base = operation.getPointerOperand();
  Address result = address(base);
  std::string array = facts_[*result.targets.rbegin()].variable.name;
  if (result.window) array = result.window->name;
  if (result.window && operation.getSourceElementType()->isSized()) {
    const auto viewed = static_cast<int64_t>(layout_.getTypeAllocSize(operation.getSourceElementType()));
    if (viewed > result.window->element && viewed != result.window->bytes) result.window->is_subscripted = false;
  }
  const llvm::Type* outer = nullptr;
  for (auto index = llvm::gep_type_begin(operation); index != llvm::gep_type_end(operation); ++index) {
    const Expr position = out_.convert(out_.with_sign(number(index.getOperand()), true), Type::I64);
    if (llvm::StructType* record = index.getStructTypeOrNull()) {
      result.constant +=
          static_cast<int64_t>(layout_.getStructLayout(record)->getElementOffset(position.value.get_ui()));
    } else {
      const auto extent =
          static_cast<int64_t>(outer != nullptr && outer->isArrayTy() ? outer->getArrayNumElements() : 0);
      if (outer == nullptr && !rewrite::is_constant(position, 0)) end_subscripts(result);
      add_term(result, {position, static_cast<int64_t>(index.getSequentialElementStride(layout_)), extent, array});
    }
    outer = index.getIndexedType();
  }
  if (llvm::ArrayType* member = bounding_array(operation); member != nullptr && prepared_.is_pipelined() &&
                                                           operation.getSourceElementType()->isStructTy() &&
                                                           result.terms.empty() && result.targets.size() == 1) {
    result.member = {result.constant, result.constant + static_cast<int64_t>(layout_.getTypeAllocSize(member)),
                     operation.hasName() ? source_name(operation) : array};
  }
  if (llvm::ArrayType* bounding = bounding_array(operation); bounding != nullptr && request_.checks(Property::Bounds)) {
    const bool is_member = operation.getSourceElementType()->isStructTy();
    if (result.window && !result.window->is_subscripted) result.outer_windows.push_back(*result.window);
    result.window = {offset(result), static_cast<int64_t>(layout_.getTypeAllocSize(bounding)),
                     std::max<int64_t>(1, static_cast<int64_t>(layout_.getTypeAllocSize(bounding->getElementType()))),
                     is_member && operation.hasName() ? source_name(operation) : array, true};
    if (is_member) result.member_window = result.window;
    for (Address::Term& term : result.terms) term.is_settled = true;
  }
  return result;
}

// `unit` divides every part of it.
ir::Expr Lifter::offset(const Address& address, int64_t unit) {
  using ir::Op;
  Expr sum = out_.wide(0);
  for (const Address::Term& term : address.terms) {
    sum = out_.binary(Op::Add, std::move(sum), out_.binary(Op::Multiply, term.index, out_.wide(term.scale / unit)));
  }
  sum = out_.binary(Op::Add, std::move(sum), out_.wide(address.constant / unit));
  if (!address.wraps) return sum;
  sum = out_.convert(out_.binary(Op::Multiply, std::move(sum), out_.wide(unit)), Type::U32);
  return out_.binary(Op::Divide, out_.convert(out_.with_sign(std::move(sum), true), Type::I64), out_.wide(unit));
}

// For arithmetic in 64 bits, which does not wrap with the 32 that came before it.
Address Lifter::unwrapped(Address address) {
  if (!address.wraps) return address;
  const int64_t unit = std::gcd(std::gcd(address.stride(), address.constant), 16);
  Address::Term whole{out_.bind(offset(address, unit), "at"), unit};
  if (address.absorbed && !rewrite::is_constant(whole.index)) *address.absorbed += address.constant;
  address.terms.clear();
  address.constant = 0;
  address.wraps = false;
  add_term(address, std::move(whole));
  return address;
}

ir::Expr Lifter::by_target(const Address& address, const std::function<Expr(ObjectId)>& value_for) {
  Expr chosen = value_for(*address.targets.begin());
  for (const ObjectId id : llvm::drop_begin(address.targets)) {
    const Type type = chosen.type;
    chosen = out_.make(ir::Op::Select, type, out_.binary(ir::Op::Equal, address.selector, out_.constant(Type::I32, id)),
                       value_for(id), std::move(chosen));
  }
  return chosen;
}

ir::Expr Lifter::is_in_space(const Address& address, int64_t space) {
  return by_target(address, [&](ObjectId id) {
    const Object& object = facts_[id];
    if (object.is_shared()) return out_.truth(space == kSharedSpace || space == kClusterSpace);
    // PTX puts a `__grid_constant__` parameter in a space of its own, inside the window of global memory.
    if (object.kind == Object::Kind::Local)
      return object.variable.is_constant ? arbitrary(Type::Bool) : out_.truth(space == kLocalSpace);
    const std::optional<unsigned> own = object.global ? space_under_nvcc(*object.global) : kGlobalSpace;
    return own && object.kind != Object::Kind::Nowhere ? out_.truth(space == *own) : arbitrary(Type::Bool);
  });
}

// A null pointer is reported where it is accessed.
void Lifter::demand_space(Address address, int64_t space) {
  std::erase_if(address.targets, [&](ObjectId id) { return facts_[id].kind == Object::Kind::Nowhere; });
  if (address.targets.empty() || !request_.checks(Property::Assert)) return;
  demand(is_in_space(address, space), "is_in_space",
         space == kGlobalSpace ? "this address is not in global memory"
                               : "this address is not in the kind of memory that it is converted from");
}

ir::Expr Lifter::is_in_form(const Address& address, bool is_converted) {
  using Kind = Object::Kind;
  const auto is_right = [&](ObjectId id) {
    const Object& object = facts_[id];
    if (object.kind == Kind::Nowhere) return true;
    const bool has_own_form = object.global ? space_under_nvcc(*object.global) != kGlobalSpace : !object.is_buffer();
    return !(is_converted && has_own_form ? address.forms.generic : address.forms.converted);
  };
  if (llvm::all_of(address.targets, is_right) || !request_.checks(Property::Assert)) return out_.truth(true);
  return by_target(address, [&](ObjectId id) { return out_.truth(is_right(id)); });
}

ir::Expr Lifter::is_inside(const Address& address) {
  if (!request_.checks(Property::Assert) || !request_.checks(Property::Bounds)) return out_.truth(true);
  const Expr bytes = by_target(address, [&](ObjectId id) {
    return out_.wide(facts_[id].bytes < 0 ? request_.target.shared_bytes : facts_[id].bytes);
  });
  return out_.binary(ir::Op::And, out_.binary(ir::Op::LessEqual, out_.wide(0), offset(address)),
                     out_.binary(ir::Op::LessEqual, offset(address), bytes));
}

// Nothing is known of where an object lies, but that it is aligned for its cells, or as it is declared.
ir::Expr Lifter::as_number(const Address& address) {
  const Expr base = by_target(address, [&](ObjectId id) {
    const Object& object = facts_[id];
    if (object.kind == Object::Kind::Nowhere || object.kind == Object::Kind::Indirect)
      return out_.constant(Type::U64, 0);
    if (object.kind == Object::Kind::Local) refuse("the address of a local as a number");
    if (object.kind == Object::Kind::Argument && object.variable.type == nullptr) facts_.limit_cells(id, 1);  // `void*`
    const int64_t alignment = std::max<int64_t>(object.alignment, ir::bytes(facts_.cell_type(id)));
    return out_.binary(ir::Op::Multiply, extra_argument(lifted::Origin::Kind::Address, id),
                       out_.constant(Type::U64, alignment));
  });
  return out_.binary(ir::Op::Add, base, out_.convert(offset(address), Type::U64));
}

std::optional<Value> Lifter::address_arithmetic(const llvm::Operator& operation) {
  using llvm::Instruction;
  Value left = value(operation.getOperand(0)), right = value(operation.getOperand(1));
  const unsigned opcode = operation.getOpcode();
  if (right[0].address && !left[0].address && Instruction::isCommutative(opcode)) std::swap(left, right);
  if (left.size() != 1 || !left[0].address) return std::nullopt;
  const Type type = integer_type(left[0].bytes(), true);
  Address moved = type == Type::I64 ? unwrapped(address(left)) : address(left);
  if (right[0].address) {
    const Address other = address(right);
    if (opcode != Instruction::Sub || moved.targets != other.targets || moved.targets.size() > 1) return std::nullopt;
    const Expr distance = out_.binary(ir::Op::Subtract, offset(moved), offset(other));
    return Value{{type == Type::I64 ? distance : out_.convert(distance, Type::U32)}};
  }
  const Expr amount = out_.convert(number(right, type), Type::I64);
  end_subscripts(moved);
  if (opcode == Instruction::Add || opcode == Instruction::Sub) {
    add_term(moved, {amount, opcode == Instruction::Add ? 1 : -1});
    return pointer(std::move(moved), left[0].number.type);
  }
  if (!Instruction::isBitwiseLogicOp(opcode) || !rewrite::is_constant(amount)) return std::nullopt;
  const Integer touched = opcode == Instruction::And ? Integer(~amount.value) : amount.value;
  if (sgn(touched) < 0 || touched >= kLargestFolded) return std::nullopt;
  // An object's own address has zeros below its alignment, so work on those bits alone is work on the offset.
  if (llvm::any_of(moved.targets, [&](ObjectId id) { return touched >= facts_[id].alignment; })) {
    if (opcode != Instruction::And) return std::nullopt;
    const Expr cleared = out_.binary(ir::Op::BitAnd, as_number(moved), out_.constant(Type::U64, touched));
    add_term(moved, {out_.bind(out_.convert(cleared, Type::I64), name_), -1});
    return pointer(std::move(moved), left[0].number.type);
  }
  Address::Term whole{out_.bind(integer_operation(opcode, true, offset(moved), amount), name_)};
  if (!rewrite::is_constant(whole.index)) moved.absorbed.reset();
  moved.terms.clear();
  moved.constant = 0;
  add_term(moved, std::move(whole));
  return pointer(std::move(moved), left[0].number.type);
}

ir::Expr Lifter::kept_form(ObjectId holder, const Address& address) {
  if (address.targets.contains(kUntracked)) refuse("a pointer that is made from a number, and kept in memory");
  for (const ObjectId id : address.targets) {
    // Each thread has its own locals, at the same addresses.
    if (facts_[holder].is_shared() && facts_[id].kind == Object::Kind::Local)
      refuse("a pointer to the local `" + facts_[id].variable.name + "` in shared memory");
    refuse_outliving(holder, id);
    facts_.learn_member(facts_[holder].pointees, id);
  }
  facts_.learn(facts_[holder].forms, facts_[holder].forms | address.known_forms());
  if (facts_[holder].pointees.size() > 1 && request_.checks(Property::Bounds)) {
    const Expr shifted = out_.binary(ir::Op::Add, offset(address), out_.wide(kObjectDistance / 2));
    check_bounds(facts_[*address.targets.rbegin()].variable.name, kObjectDistance, shifted);
  }
  const Expr base = by_target(address, [&](ObjectId id) { return out_.wide(id * kObjectDistance); });
  return out_.binary(ir::Op::Add, base, offset(address));
}

Address Lifter::from_kept_form(ObjectId holder, Expr kept) {
  using ir::Op;
  Address result{.targets = facts_[holder].pointees, .forms = facts_[holder].forms, .absorbed = std::nullopt};
  kept = out_.bind(std::move(kept), name_);
  Expr id = out_.wide(*result.targets.begin());
  if (result.targets.size() > 1) {
    const Expr shifted = out_.binary(Op::Add, kept, out_.wide(kObjectDistance / 2));
    id = out_.bind(out_.binary(Op::Divide, shifted, out_.wide(kObjectDistance)), name_ + "_in");
    result.selector = out_.convert(id, Type::I32);
  }
  const Expr rest = out_.binary(Op::Subtract, kept, out_.binary(Op::Multiply, id, out_.wide(kObjectDistance)));
  result.terms.push_back({out_.bind(rest, name_ + "_at")});
  return result;
}

}  // namespace kv::importer
