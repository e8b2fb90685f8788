// Operators and casts. Operands are evaluated from left to right, and the right side of an assignment first.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "language/cuda_import/translator.hpp"

namespace kv::cuda_import {
namespace {

// A longer expression gets a name, which keeps it within the language's limits. Marks count.
constexpr size_t kLongestCode = 1200;

bool is_pointer(const Value& value) { return value.kind == Value::Kind::Pointer; }

int64_t stride_of(const CType& type) {
  if (type.size() < 0 && !type.is_void())
    throw Unsupported{fmt::format("arithmetic on a pointer to `{}`", type.spelling()), {}};
  return type.is_void() ? 1 : type.size();
}

// The class that a field's name belongs to, which is never an anonymous union or struct.
CType owner_of(const Node& field) {
  Node owner = field.parent();
  while (clang().Cursor_isAnonymousRecordDecl(owner.raw) != 0 && owner.parent().type().is_record()) {
    owner = owner.parent();
  }
  return owner.type();
}

std::string construct_name(const Node& node) {
  switch (node.kind()) {
    case CXCursor_StringLiteral: return "a string";
    case CXCursor_CXXNewExpr:
    case CXCursor_CXXDeleteExpr: return "dynamic allocation";
    case CXCursor_StmtExpr: return "a statement inside an expression";
    default: return fmt::format("an expression of the kind {}", take(clang().getCursorKindSpelling(node.kind())));
  }
}

}  // namespace

// With Use::Read the result is never a Place.
Value Translator::evaluate(const Node& node, Use use) {
  const At at(*this, node);
  Value value = evaluate_kind(node, use);
  if (use == Use::Read) value = read(value);
  if (use == Use::Discard) {
    discard(value);
    return {};
  }
  if (value.kind != Value::Kind::Number) return value;
  return Value::of(value.number.code.size() > kLongestCode ? bind(value.number, "t") : value.number);
}

Value Translator::evaluate_kind(const Node& node, Use use) {
  switch (node.kind()) {
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_CXXBoolLiteralExpr:
    case CXCursor_SizeOfPackExpr:
    case CXCursor_UnaryExpr: return constant(node);
    case CXCursor_GNUNullExpr:
    case CXCursor_CXXNullPtrLiteralExpr: return zero(node.type());
    case CXCursor_ParenExpr: return evaluate(node.operands().at(0), use);
    case CXCursor_UnexposedExpr: return implicit_cast(node, use);
    case CXCursor_CStyleCastExpr:
    case CXCursor_CXXStaticCastExpr:
    case CXCursor_CXXReinterpretCastExpr:
    case CXCursor_CXXConstCastExpr:
    case CXCursor_CXXFunctionalCastExpr: return explicit_cast(node, use);
    case CXCursor_InitListExpr: return initial_value(node.type(), node);
    case CXCursor_CompoundLiteralExpr: return initial_value(node.type(), node.operands().back());
    case CXCursor_MemberRefExpr: return member(node);
    case CXCursor_ArraySubscriptExpr: return subscript(node);
    case CXCursor_UnaryOperator: return unary_operation(node, use);
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator: return binary_operation(node, use);
    case CXCursor_ConditionalOperator: return conditional(node, use);
    case CXCursor_CallExpr: return call(node, use);
    case CXCursor_LambdaExpr: return closure(node);
    case CXCursor_CXXThisExpr: return Value::pointer(self().type, self().address);
    case CXCursor_DeclRefExpr: {
      const Node target = node.referenced();
      if (target.is_function()) return function_place(target);
      return target.is(CXCursor_VarDecl) || target.is(CXCursor_ParmDecl) ? look_up(target) : constant(node);
    }
    default: refuse(construct_name(node));
  }
}

Scalar Translator::number_of(const Value& value) const {
  if (value.kind != Value::Kind::Number)
    refuse(is_pointer(value) ? "a pointer that is used as a number" : "a value that is not set");
  return value.number;
}

Scalar Translator::number(const Node& node) { return number_of(evaluate(node)); }

Scalar Translator::truth(const Value& value) {
  if (!is_pointer(value)) return convert(number_of(value), ir::Type::Bool);
  discard(value);
  return unary('!', is_null(value.address));
}

Value Translator::constant(const Node& node) {
  const std::optional<ir::Type> type = node.type().scalar();
  if (!type) refuse(fmt::format("a constant of the type `{}`", node.type().spelling()));
  if (const auto integer = node.integer_value()) return Value::of(literal(*type, *integer));
  if (const auto real = node.real_value()) return Value::of(real_literal(*type, *real));
  refuse(construct_name(node));
}

// The members of a local are separate variables, unless it is seen as another type.
void Translator::note_reinterpreted(const Value& from, const CType& to) {
  if (from.type.is_like(to)) return;
  // Between classes the cast may move the address, unless base_of() accepts each step.
  if (from.type.is_record() && to.is_record() && (derives_from(from.type, to) || derives_from(to, from.type))) return;
  for (Object* base : from.address.bases) {
    if (base == nullptr || base->parts.size() < 2) continue;
    const Part& part = *part_at(*base, from.address, 1);
    if (part.kind != Part::Kind::Array || from.type.size() > part.bytes) merge(*base);
  }
}

Value Translator::converted(const Value& value, const CType& type) {
  if (type.is_void()) {
    discard(value);
    return {};
  }
  if (const auto scalar = type.scalar()) {
    return Value::of(*scalar == ir::Type::Bool ? truth(value) : convert(number_of(value), *scalar));
  }
  if (type.is_pointer() && value.kind == Value::Kind::Number) {
    if (!value.number.is(0)) refuse("a number that is used as a pointer");
    return zero(type);
  }
  if (type.is_pointer() && is_pointer(value)) {
    Value result = Value::pointer(type.pointee(), value.address);
    if (!value.type.is_like(result.type)) result.address.subscripted = false;
    note_reinterpreted(value, result.type);
    return result;
  }
  // libclang gives a parameter such as `int a[][4]` the type that it was written with.
  if (is_pointer(value) ? type.is_array() : value.type.is_like(type)) return value;
  refuse(fmt::format("a conversion to `{}`", type.spelling()));
}

// libclang does not say which conversion it is, but the two types do.
Value Translator::implicit_cast(const Node& node, Use use) {
  const CType type = node.type();
  const Node operand = node.wrapped();
  if (!operand) {
    if (!node.operands().empty() || type.is_void()) refuse("an extension of C++ that the importer does not know");
    return type.is_pointer() ? zero(type) : constant(node);
  }
  if (type.scalar() == ir::Type::Bool && operand.unwrapped().is(CXCursor_StringLiteral)) {
    return Value::of(literal(ir::Type::Bool, 1));
  }
  if (type.is_record() && !type.is_like(operand.type())) {
    return as_base(temporary(operand, evaluate(operand, Use::Locate)), type);
  }
  if (type.is_array() && type.element().is_record() && use == Use::Read) {
    Value pointer = evaluate(operand);
    if (is_pointer(pointer)) note_reinterpreted(pointer, type.element());
    return pointer;
  }
  if (type.is_array() || type.is_like(operand.type())) {
    const bool reads = use == Use::Discard && !type.is_void() && !type.is_record() && !type.is_array() &&
                       operand.type().is_qualified();
    return evaluate(operand, reads ? Use::Read : use);
  }
  return converted(evaluate(operand), type);
}

Value Translator::explicit_cast(const Node& node, Use use) {
  const CType type = node.type();
  const Node operand = node.operands().back();
  if (type.is_void()) return evaluate(operand, Use::Discard);
  if (operand.is(CXCursor_InitListExpr)) return initial_value(type, operand);
  // A cast to a reference is the one whose operand stays an lvalue. Reading one gives an unqualified type.
  const CType from = operand.type();
  const bool is_read = operand.is(CXCursor_UnexposedExpr) && !from.is_record() &&
                       (!from.is_qualified() || (from.is_array() && type.is_pointer()));
  const Value value = evaluate(operand, is_read ? Use::Read : Use::Locate);
  if (value.kind != Value::Kind::Place) return converted(value, type);
  note_reinterpreted(value, type);
  Value place = Value::place(type, value.address);
  if (!value.type.is_like(type)) place.address.subscripted = false;
  return use == Use::Read ? read(place) : place;
}

const Value& Translator::self() const {
  // In a lambda it is the object of the method that the lambda is written in, whoever calls it.
  Node method = frames_.back().function;
  while (method.parent().type().is_closure()) method = method.parent().parent();
  const auto frame = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& each) {
    return each.self.has_value() && each.function.canonical() == method.canonical();
  });
  if (frame == frames_.rend()) refuse("this use of `this`");
  return *frame->self;
}

Value Translator::as_base(const Value& place, const CType& base) const {
  if (place.type.is_like(base)) return place;
  if (!derives_from(place.type, base)) refuse(fmt::format("a conversion to `{}`", base.spelling()));
  Value result = Value::place(base, place.address);
  result.address.subscripted = false;
  return result;
}

Value Translator::member(const Node& node) {
  const Node field = node.referenced();
  const std::vector<Node> operands = node.operands();
  if (!field.is(CXCursor_FieldDecl)) {
    if (!operands.empty()) evaluate(operands[0], Use::Discard);
    return field.is(CXCursor_VarDecl) ? look_up(field) : constant(node);
  }
  const bool is_arrow = !operands.empty() && !operands[0].type().is_record();
  Value whole = operands.empty() ? self() : evaluate(operands[0], is_arrow ? Use::Read : Use::Locate);
  // libclang hides the conversion of an implicit `this`.
  if (whole.kind == Value::Kind::Place) whole = as_base(whole, owner_of(field));
  const int64_t bits = clang().Type_getOffsetOf(whole.type.raw, field.name().c_str());
  if (bits < 0 || clang().Cursor_isBitField(field.raw) != 0 || field.type().is_reference()) {
    refuse(fmt::format("the member `{}`, which is a bit-field or a reference", field.name()));
  }
  if (whole.kind == Value::Kind::Aggregate) {
    const std::vector<Leaf> leaves = leaves_of(whole.type);
    const auto found = std::ranges::find(leaves, bits / 8, &Leaf::offset);
    if (found != leaves.end() && found->type.is_like(field.type())) {
      Value wanted = std::exchange(whole.leaves.at(found - leaves.begin()), {});
      discard(whole);
      return wanted;
    }
    whole = temporary(operands[0], whole);
  }
  Address address = advanced(whole.address, bits / 8);
  if (field.type().size() != whole.type.size()) address.subscripted = false;
  const int64_t alignment = field.type().alignment();
  if (alignment > 1 && std::gcd(whole.type.alignment(), bits / 8) < alignment) address.packed = true;
  return Value::place(field.type(), address);
}

Value Translator::subscript(const Node& node) {
  const std::vector<Node> operands = node.operands();
  std::vector<Value> both =
      in_order({[&] { return evaluate(operands.at(0)); }, [&] { return evaluate(operands.at(1)); }});
  if (!is_pointer(both[0])) std::swap(both[0], both[1]);
  if (!is_pointer(both[0])) refuse("a subscript of something that is no array");
  Address address = both[0].address;
  const int64_t stride = stride_of(both[0].type);
  address.terms.push_back({index_within_member(address, number_of(both[1]), stride), stride});
  return Value::place(both[0].type, address);
}

Value Translator::unary_operation(const Node& node, Use use) {
  const Node operand = node.operands().at(0);
  const auto one = [] { return Value::of(literal(ir::Type::I32, 1)); };
  switch (clang().getCursorUnaryOperatorKind(node.raw)) {
    case CXUnaryOperator_PostInc: return update(operand, "+", one, use, true);
    case CXUnaryOperator_PostDec: return update(operand, "-", one, use, true);
    case CXUnaryOperator_PreInc: return update(operand, "+", one, use, false);
    case CXUnaryOperator_PreDec: return update(operand, "-", one, use, false);
    case CXUnaryOperator_Extension: return evaluate(operand, use);
    case CXUnaryOperator_Plus: return evaluate(operand);
    case CXUnaryOperator_Minus: return Value::of(located(unary('-', number(operand))));
    case CXUnaryOperator_Not: return Value::of(unary('~', number(operand)));
    case CXUnaryOperator_LNot: return Value::of(unary('!', truth(evaluate(operand))));
    case CXUnaryOperator_AddrOf:
    case CXUnaryOperator_Deref: {
      const bool is_address = clang().getCursorUnaryOperatorKind(node.raw) == CXUnaryOperator_AddrOf;
      Value value = evaluate(operand, is_address ? Use::Locate : Use::Read);
      if (value.kind != (is_address ? Value::Kind::Place : Value::Kind::Pointer)) refuse("the address of a constant");
      value.kind = is_address ? Value::Kind::Pointer : Value::Kind::Place;
      value.address.subscripted = value.address.packed = false;
      return value;
    }
    default: refuse("an operator that the importer does not know");
  }
}

Value Translator::arithmetic(const std::string& op, const Value& a, const Value& b) {
  if (!is_pointer(a) && !is_pointer(b)) return Value::of(located(binary(op, number_of(a), number_of(b))));
  if (!is_pointer(a)) return arithmetic(op, b, a);
  const int64_t stride = op == "-" || op == "+" ? stride_of(a.type) : 1;
  if (!is_pointer(b)) {
    const int64_t step = op == "-" ? -stride : stride;
    return Value::pointer(a.type, advanced(a.address, index_within_member(a.address, number_of(b), step), step));
  }

  const std::vector<Object*> null = {nullptr};
  if ((op == "==" || op == "!=") && (a.address.bases == null || b.address.bases == null)) {
    const Scalar is_set = truth(a.address.bases == null ? b : a);
    return Value::of(op == "!=" ? is_set : unary('!', is_set));
  }
  if (a.address.bases.size() != 1 || a.address.bases != b.address.bases) {
    refuse("a comparison of pointers that may point into different arrays");
  }
  const int64_t unit =
      op == "-" ? stride : std::max<int64_t>(std::gcd(granularity(a.address), granularity(b.address)), 1);
  const auto offset = [&](const Value& pointer) { return convert(offset_in(pointer.address, unit), ir::Type::I64); };
  return Value::of(located(binary(op, offset(a), offset(b))));
}

Value Translator::short_circuit(const std::string& op, const Node& left, const Node& right) {
  const Scalar first = truth(evaluate(left));
  if (first.is_literal()) return Value::of(first.is(op == "&&" ? 1 : 0) ? truth(evaluate(right)) : first);
  const SetCells before = set_;
  Scalar second;
  Lines lines = nested([&] { second = truth(evaluate(right)); });
  set_ = before;
  if (lines.empty()) return Value::of(binary(op, first, second));
  const std::string result = fresh("holds");
  emit(fmt::format("var {} = {};", result, first.code));
  lines.push_back(capture([&] { emit(fmt::format("{} = {};", result, second.code)); }).at(0));
  block(fmt::format("if {}{}", op == "&&" ? "" : "!", result), lines);
  return Value::of(renamed(variable(ir::Type::Bool, result), result));
}

Value Translator::assign(const Value& place, Value value, Use use) {
  if (use == Use::Read) value = pin(value);
  Value target = use == Use::Locate ? pin(place) : place;
  store(target, value);
  return use == Use::Read ? value : use == Use::Locate ? target : Value{};
}

Value Translator::update(const Node& target, const std::string& op, const std::function<Value()>& operand, Use use,
                         bool gives_old) {
  std::vector<Value> both = in_order({operand, [&] { return evaluate(target, Use::Locate); }});
  Value old;
  {
    const At at(*this, target);
    if (both[1].kind != Value::Kind::Place) refuse("an assignment to this kind of expression");
    old = load(both[1]);
  }
  if (gives_old && use != Use::Discard) old = pin(old);
  Value result;
  if (is_pointer(old)) {
    result = arithmetic(op, old, both[0]);
  } else {
    // Clang has given the right side the type that the operation is done in, except for shifts, `++` and `--`.
    const ir::Type own = old.number.type;
    Scalar right = number_of(both[0]);
    ir::Type type =
        op == "<<" || op == ">>" || (right.type == ir::Type::I32 && right.is(1)) ? promoted(own) : right.type;
    const bool steps_counter =
        (op == "+" || op == "-") && is_signed(own) && type == unsigned_type(ir::bytes(own)) && is_loop_counter(target);
    if (steps_counter) type = own;
    if (op != "<<" && op != ">>") right = convert(right, type);
    result = Value::of(convert(located(binary(op, convert(old.number, type), right)), own));
  }
  const At at(*this, target);
  Value assigned = assign(both[1], result, gives_old ? Use::Discard : use);
  return gives_old && use != Use::Discard ? old : assigned;
}

Value Translator::binary_operation(const Node& node, Use use) {
  const std::vector<Node> operands = node.operands();
  const Node &left = operands.at(0), &right = operands.at(1);
  const std::string op = node.binary_operator();
  const auto read_right = [&] { return evaluate(right); };
  if (node.is(CXCursor_CompoundAssignOperator))
    return update(left, op.substr(0, op.size() - 1), read_right, use, false);
  if (op == "&&" || op == "||") return short_circuit(op, left, right);
  if (op == ",") {
    evaluate(left, Use::Discard);
    return evaluate(right, use);
  }
  if (op == "=") {
    const std::vector<Value> both = in_order({read_right, [&] { return evaluate(left, Use::Locate); }});
    const At at(*this, left);
    return assign(both[1], both[0], use);
  }
  if (op == ".*" || op == "->*") refuse("a pointer to a member");
  const std::vector<Value> both = in_order({[&] { return evaluate(left); }, read_right});
  return arithmetic(op, both[0], both[1]);
}

Value Translator::conditional(const Node& node, Use use) {
  const std::vector<Node> operands = node.operands();
  const Scalar condition = truth(evaluate(operands.at(0)));

  const auto is_lvalue = [](const Node& arm) {
    return !arm.is(CXCursor_UnexposedExpr) || arm.type().is_qualified() || arm.type().is_record();
  };
  if (use == Use::Locate && !(is_lvalue(operands.at(1)) && is_lvalue(operands.at(2)))) use = Use::Read;
  if (condition.is_literal()) return evaluate(operands.at(condition.is(1) ? 1 : 2), use);
  std::array<Value, 2> values;
  std::array<Lines, 2> lines;
  std::array<SetCells, 2> sets = {set_, set_};
  const auto in_arms = [&](const std::function<void(size_t)>& action) {
    for (size_t i = 0; i < 2; ++i) {
      std::swap(set_, sets[i]);
      const Lines more = nested([&] { action(i); });
      lines[i].insert(lines[i].end(), more.begin(), more.end());
      std::swap(set_, sets[i]);
    }
  };
  in_arms([&](size_t i) { values[i] = evaluate(operands.at(i + 1), use); });
  const bool are_places = values[0].kind == Value::Kind::Place && values[1].kind == Value::Kind::Place;
  if (!are_places) in_arms([&](size_t i) { values[i] = read(values[i]); });
  if (values[0].kind == Value::Kind::Number && lines[0].empty() && lines[1].empty()) {
    return Value::of(select(condition, values[0].number, number_of(values[1])));
  }
  Value result;
  Object& chosen = object_for(node, "choice");
  if (are_places || is_pointer(values[0])) {
    declare_pointer(chosen, "chosen", {});
    in_arms([&](size_t i) { store_pointer(chosen.parts[0], values[i].address); });
    result = {values[0].kind, are_places ? values[0].type : values[values[0].type.is_void() ? 1 : 0].type};
  } else if (values[0].kind != Value::Kind::Nothing) {
    result = declare(chosen, node.type(), "chosen", zero(node.type()));
    in_arms([&](size_t i) { store(result, values[i]); });
  }
  block("if " + condition.code, lines[0], lines[1]);
  set_ = intersection(sets[0], sets[1]);
  if (!are_places && !is_pointer(result)) return read(result);
  result.address = load_pointer(chosen.parts[0]);
  return result;
}

}  // namespace kv::cuda_import
