// A loop becomes a `for` where that means the same, and a `while` otherwise.
#include <fmt/format.h>

#include <algorithm>

#include "language/cuda_import/translator.hpp"

namespace kv::cuda_import {
namespace {

constexpr int64_t kMostCellsFollowed = 4096;

bool names(const Node& expression, const Node& variable) {
  const Node inner = expression.unwrapped();
  return inner.is(CXCursor_DeclRefExpr) && inner.referenced() == variable;
}

bool is_empty_annotation(const Node& node) {
  const Node inner = node.unwrapped();
  if (inner.binary_operator() == ",") return std::ranges::all_of(inner.operands(), is_empty_annotation);
  return inner.is(CXCursor_CStyleCastExpr) && inner.operands().back().is(CXCursor_IntegerLiteral);
}

// Other verifiers' invariants stand before the condition, and have become `(void)0,`.
Node without_annotations(const Node& condition) {
  const Node inner = condition.unwrapped();
  if (inner.binary_operator() != "," || !is_empty_annotation(inner.operands()[0])) return inner;
  return without_annotations(inner.operands()[1]);
}

// What a loop leaves set, given what each iteration does.
SetCells over_all_iterations(const SetCells& cells, const Scalar& counter, int64_t step) {
  const int number = counter.affine->rbegin()->first;
  SetCells all;
  for (const auto& [part, index] : cells) {
    if (!index.contains(number)) all.insert({part, index});
    for (int64_t value = counter.low.get_si(); index.contains(number) && value <= counter.high; value += step) {
      if (std::ssize(all) > kMostCellsFollowed) break;
      Affine fixed = index;
      fixed[0] += fixed.extract(number).mapped() * value;
      all.insert({part, fixed});
    }
  }
  return all;
}

}  // namespace

bool Translator::is_loop_counter(const Node& target) const {
  const auto loop =
      std::find_if(exits_.rbegin(), exits_.rend(), [](const Exit& exit) { return exit.kind != Exit::Kind::Switch; });
  if (!loop->condition || !target.unwrapped().is(CXCursor_DeclRefExpr)) return false;
  const Node variable = target.unwrapped().referenced();
  return std::ranges::any_of(loop->condition.descendants(), [&](const Node& node) { return names(node, variable); });
}

// `counter` is given if it certainly takes each of its values, from its lowest in steps of `step`.
// Gives whether the loop has a `break`.
bool Translator::loop(const std::function<std::string(Exit&)>& head_and_body, const Scalar* counter, int64_t step) {
  std::vector<int> jumps;
  for (const Exit& exit : exits_) jumps.push_back(exit.jumps);
  const SetCells before = set_;
  ++loops_;
  std::string head;
  const Lines body = nested([&] { head = head_and_body(enter(Exit::Kind::Loop)); });
  bool is_whole = counter != nullptr && exits_.back().jumps == 0;
  const bool has_break = exits_.back().has_break;
  exits_.pop_back();
  --loops_;
  block(head, body);
  for (size_t level = 0; level < jumps.size(); ++level) {
    Exit& exit = exits_[level];
    if (exit.jumps == jumps[level]) continue;
    is_whole = false;
    if (exit.loops == loops_) continue;
    exit.tested = true;
    emit(fmt::format("if {} {{ break; }}", exit.flag));
  }
  set_ = is_whole ? over_all_iterations(set_, *counter, step) : before;
  return has_break;
}

bool Translator::open_loop(const Node& condition, const Node& step, const Node& body, bool tests_first) {
  const Node test = condition ? without_annotations(condition) : Node{};
  const bool is_never_repeated = !tests_first &&
                                 (test.is(CXCursor_IntegerLiteral) || test.is(CXCursor_CXXBoolLiteralExpr)) &&
                                 test.integer_value() == 0;
  const std::vector<Node> inside = is_never_repeated ? body.descendants() : std::vector<Node>();
  if (is_never_repeated && std::ranges::count(inside, CXCursor_ContinueStmt, &Node::kind) == 0 &&
      !body.is(CXCursor_ContinueStmt)) {
    enter(Exit::Kind::Switch);
    bool falls = true;
    const Lines lines = capture([&] { falls = statement(body); });
    const bool breaks = exits_.back().set.has_value();
    leave(lines, falls);
    return falls || breaks;
  }
  bool can_fail = false;
  const auto holds = [&] {
    Scalar goes_on = test ? truth(evaluate(test)) : literal(ir::Type::Bool, 1);
    can_fail = can_fail || !goes_on.is(1);
    return goes_on;
  };
  const auto leave_unless = [&](const Scalar& goes_on) {
    if (!goes_on.is(1)) emit(fmt::format("if {} {{ break; }}", unary('!', goes_on).code));
  };
  const auto head_and_body = [&](Exit& exit) {
    exit.condition = condition;
    exit.before_continue = [&] {
      if (step) evaluate(step, Use::Discard);
      if (!tests_first) leave_unless(holds());
    };
    Scalar first = tests_first ? holds() : literal(ir::Type::Bool, 1);
    if (!lines_.empty()) leave_unless(std::exchange(first, literal(ir::Type::Bool, 1)));
    if (statement(body)) exit.before_continue();
    return "while " + first.code;
  };
  const bool has_break = loop(head_and_body, nullptr, 0);
  return has_break || can_fail;
}

bool Translator::for_statement(const Node& node) {
  const std::vector<Node> children = node.children();
  const std::vector<bool> present = unit_.header_parts(node);
  if (present.size() != 3 || std::ranges::count(present, true) + 1 != std::ssize(children))
    refuse("this form of `for`");
  std::array<Node, 3> parts;
  for (size_t i = 0, next = 0; i < 3; ++i) parts[i] = present[i] ? children[next++] : Node{};
  const auto& [start, condition, step] = parts;
  const std::vector<Node> declared = start.is(CXCursor_DeclStmt) ? start.children() : std::vector<Node>();
  if (declared.size() == 1 && condition && step &&
      counted_loop(declared[0], without_annotations(condition), step.unwrapped(), children.back())) {
    return true;
  }
  if (start) statement(start);
  return open_loop(condition, step, children.back(), true);
}

// Writes nothing if it gives false.
bool Translator::counted_loop(const Node& counter, const Node& condition, const Node& step, const Node& body) {
  const std::optional<ir::Type> type = counter.type().scalar();
  const std::string op = condition.binary_operator();
  if (!type || !is_integer(*type) || !counter.initializer() || (op != "<" && op != "<=")) return false;
  if (clang().Cursor_hasVarDeclGlobalStorage(counter.raw) != 0 || unit_.has_attribute(counter, "cleanup")) return false;
  const CXUnaryOperatorKind unary_step = clang().getCursorUnaryOperatorKind(step.raw);
  const bool adds_one = unary_step == CXUnaryOperator_PreInc || unary_step == CXUnaryOperator_PostInc;
  if ((!adds_one && step.binary_operator() != "+=") || !names(step.operands()[0], counter)) return false;
  const Node compared = condition.operands()[0];
  for (Node layer = compared; layer; layer = layer.wrapped()) {
    const std::optional<ir::Type> seen_as = layer.type().scalar();
    if (!seen_as || !is_integer(*seen_as) || ir::bytes(*seen_as) < ir::bytes(*type)) return false;
  }
  Object& object = object_for(counter, "");
  if (!names(compared, counter) || object.merged || std::ranges::any_of(object.parts, &Part::written)) return false;

  const SetCells before = set_;
  Scalar start, end, stride;
  const Lines setup = capture([&] { start = number_of(initial_value(counter.type(), counter.initializer())); });
  Value& known = frames_.back().variables[unit_.identify(counter.canonical())] = Value::of(variable(*type, "counter"));
  const Lines effects = capture([&] {
    end = number(condition.operands()[1]);
    stride = adds_one ? literal(*type, 1) : number(step.operands()[1]);
  });
  const bool is_plain = effects.empty() && end.stable && stride.stable && is_integer(stride.type) && stride.low >= 1 &&
                        stride.fits(*type) && end.fits(*type) && (start.low >= 0 || is_signed(end.type));
  // Otherwise the last step could overflow or wrap, which a `for` of the kernel language never does.
  const Integer last = end.high - (op == "<" ? 1 : 0);
  const bool stays_in_type = last + stride.high <= ir::highest(*type);
  const bool may_assume_so = is_signed(*type) && ir::bytes(*type) >= 4 && ir::bytes(stride.type) == ir::bytes(*type) &&
                             !options_.checks(Property::Overflow);
  if (!is_plain || (!stays_in_type && !may_assume_so)) {
    set_ = before;
    return false;
  }
  append(setup);
  const Scalar limit = op == "<" ? convert(end, *type) : binary("+", convert(end, *type), literal(*type, 1));
  Scalar value = renamed(variable(*type, ""), fresh(counter.name()));
  value.low = start.low;
  value.high = std::clamp<Integer>(last, start.low, ir::highest(*type));
  value.affine = Affine{{0, 0}, {++serial_, 1}};
  const bool is_fixed =
      start.is_literal() && end.is_literal() && stride.is_literal() && start.low <= last && value.fits(ir::Type::I32);
  if (is_fixed) value.high -= (value.high - value.low) % stride.low;
  const auto head_and_body = [&](Exit& /*exit*/) {
    known = declare(object, counter.type(), counter.name(), Value::of(value));
    statement(body);
    return fmt::format("for {} in {}..{}{}", value.code, *type == ir::Type::I32 ? start.code : typed(start), limit.code,
                       stride.is(1) ? "" : " step " + convert(stride, *type).code);
  };
  loop(head_and_body, is_fixed ? &value : nullptr, is_fixed ? stride.low.get_si() : 0);
  return true;
}

void Translator::range_loop(const Node& node) {
  const std::vector<Node> parts = node.children();
  if (parts.size() != 3 || unit_.header_parts(node).size() != 1) refuse("this form of `for`");
  const Value range = pin(evaluate(parts[1], Use::Locate));
  if (range.kind != Value::Kind::Place || !range.type.is_array() || range.type.length() < 1) {
    refuse("a `for` over something that is no array");
  }
  Scalar index = renamed(variable(ir::Type::I32, ""), fresh("i"));
  index.low = 0;
  index.high = range.type.length() - 1;
  index.affine = Affine{{0, 0}, {++serial_, 1}};
  const auto head_and_body = [&](Exit& /*exit*/) {
    Value element = Value::place(range.type.element(), range.address);
    element.address.terms.push_back({index, element.type.size()});
    const CType type = parts[0].type();
    const bool is_bound = type.is_reference() && type.pointee().is_like(element.type);
    declare_variable(parts[0],
                     is_bound ? element : converted(read(element), type.is_reference() ? type.pointee() : type));
    statement(parts[2]);
    return fmt::format("for {} in 0..{}", index.code, range.type.length());
  };
  loop(head_and_body, &index, 1);
}

}  // namespace kv::cuda_import
