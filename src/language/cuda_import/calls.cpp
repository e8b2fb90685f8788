// Calls, which are inlined, and the functions of the prelude that have no body.
#include <fmt/format.h>

#include <algorithm>

#include "language/cuda_import/marked_text.hpp"
#include "language/cuda_import/translator.hpp"

namespace kv::cuda_import {
namespace {

constexpr int kMostCalls = 10'000;

CType parameter_type(const Node& function, size_t index) {
  return CType::of(clang().getArgType(function.type().raw, index));
}

bool is_assignment(const std::string& function) {
  const std::set<std::string> comparisons = {"operator==", "operator!=", "operator<=", "operator>="};
  return function.starts_with("operator") && function.ends_with('=') && !comparisons.contains(function);
}

bool names_function(const CType& type) {
  return type.is_function() || (type.is_pointer() && type.pointee().is_function());
}

// Looks through a template argument that names a function.
Node callee_of(const Node& call) {
  Node callee = call.referenced();
  const std::vector<Node> operands = call.operands(), arguments = call.arguments();
  if (operands.empty()) return callee;
  Node named = operands[0].unwrapped();
  // For `pick()(x)` libclang gives `pick`. An operator or constructor has its first argument in that place.
  const bool starts_with_callee = arguments.empty() || !arguments[0].has_extent_of(operands[0]);
  if (starts_with_callee && named.is(CXCursor_CallExpr) && names_function(operands[0].type())) return {};
  if (callee.is_function()) return callee;
  while (!named.referenced() && named.operands().size() == 1) named = named.operands()[0].unwrapped();
  return named.is(CXCursor_DeclRefExpr) ? named.referenced() : Node{};
}

// Whether `printf` may follow a pointer that it is given.
bool follows_pointers(const Node& format) {
  if (!format.is(CXCursor_StringLiteral)) return true;
  const std::string text = format.name();
  for (size_t at = text.find('%'); at != std::string::npos; at = text.find('%', at + 1)) {
    at = text.find_first_not_of("-+ #.*0123456789hljzt", at + 1);
    if (at == std::string::npos || text[at] == 's' || text[at] == 'n') return true;
  }
  return false;
}

}  // namespace

Value Translator::argument(const Node& node, const Node& callee, size_t index) {
  const std::vector<Node> parameters = callee.arguments();
  if (index >= parameters.size()) refuse("a function with a variable number of arguments");
  const bool is_default =
      node.is(CXCursor_UnexposedExpr) && Unit::position(node).file == nullptr && parameters[index].initializer();
  const Node written = is_default ? parameters[index].initializer() : node;
  return parameter_type(callee, index).is_reference() ? referent(written) : evaluate(written);
}

// `const int& r{x}` names x itself, while a list evaluates to a copy.
Value Translator::referent(const Node& initializer) {
  const Node list = initializer.unwrapped();
  const std::vector<Node> items = list.is(CXCursor_InitListExpr) ? list.operands() : std::vector<Node>();
  if (items.size() == 1 && items[0].type().is_like(list.type())) refuse("a reference that a list initialises");
  return evaluate(initializer, Use::Locate);
}

Value Translator::closure(const Node& node) {
  const auto is_initialised = [](const Node& child) { return child.is(CXCursor_VarDecl); };
  if (std::ranges::any_of(node.children(), is_initialised)) refuse("a lambda that declares a capture");
  // A capture is translated where the body uses it, but copying what a reference names reads it in any case.
  const std::vector<Node> inside = node.body().descendants();
  for (const Node& capture : node.children()) {
    if (!capture.is(CXCursor_VariableRef) || !capture.referenced().type().is_reference()) continue;
    if (std::ranges::count(inside, capture.referenced(), &Node::referenced) == 0) {
      refuse("a lambda that captures a reference and does not use it");
    }
  }
  for (const Node& capture : node.type().fields()) {
    const auto copies_it = [&](const Frame& frame) { return frame.self && frame.self->type.is_like(capture.type()); };
    if (std::ranges::any_of(frames_, copies_it)) refuse("a lambda that copies an object of its own class");
  }
  for (const Node& each : inside) {
    if (each.is(CXCursor_DeclRefExpr)) note_captured(each.referenced());
  }
  return Value::aggregate(node.type(), {});
}

// A lambda's copy is the variable itself, for as long as nothing writes that.
void Translator::note_captured(const Node& variable) {
  for (const Frame& frame : frames_) {
    const auto found = frame.variables.find(unit_.identify(variable.canonical()));
    if (found == frame.variables.end()) continue;
    for (Object* object : found->second.address.bases) {
      if (object == nullptr || object->space != Object::Space::Local) continue;
      for (Part& part : object->parts) part.captured = true;
    }
  }
}

Node Translator::pointed_function(const Node& pointer) {
  const Value value = evaluate(pointer);
  const Object* const target = value.address.bases.size() == 1 ? value.address.bases[0] : nullptr;
  if (target == nullptr || !target->function || !target->function.type().is_like(value.type)) {
    refuse("a call through a function pointer whose target is not known");
  }
  return target->function;
}

Value Translator::call(const Node& node, Use use) {
  Node callee = callee_of(node);
  if (!callee.is_function()) {
    if (node.operands().empty() || !names_function(node.operands()[0].type())) refuse("this kind of call");
    callee = pointed_function(node.operands()[0]);
  }
  if (callee.child(CXCursor_CUDAGlobalAttr)) refuse("a launch of another kernel");
  if (callee.is(CXCursor_Constructor)) return construct(node, callee);
  if (const Node meaning = callee.child(CXCursor_AnnotateAttr); meaning && unit_.is_builtin(meaning)) {
    const Node definition = callee.definition();
    if (meaning.name() == "ignore" && use != Use::Discard && !node.type().is_void()) {
      refuse(fmt::format("a use of the result of `{}`", callee.name()));
    }
    if (!definition || unit_.is_builtin(definition)) return intrinsic(node, meaning.name());
  }
  if (clang().CXXMethod_isVirtual(callee.raw) != 0) refuse("a virtual function");
  std::vector<Node> arguments = node.arguments();
  const bool is_method = !callee.is(CXCursor_FunctionDecl) && clang().CXXMethod_isStatic(callee.raw) == 0;
  Node object;
  if (is_method && arguments.size() > callee.arguments().size()) {  // an operator
    object = arguments.front();
    arguments.erase(arguments.begin());
  } else if (const Node access = node.operands().at(0).unwrapped();
             access.is(CXCursor_MemberRefExpr) && access.referenced().is_function() && !access.operands().empty()) {
    object = access.operands()[0];
  }
  const auto find_object = [&] {
    if (!object) return is_method ? as_base(self(), callee.parent().type()) : Value{};
    if (object.type().is_record()) return temporary(object, evaluate(object, Use::Locate));
    const Value pointer = evaluate(object);
    return Value::place(pointer.type, pointer.address);
  };
  if (callee.is_defaulted()) {
    if (callee.name() != "operator=") refuse(fmt::format("a call of `{}`", callee.name()));
    const std::vector<Value> both = in_order({[&] { return evaluate(arguments.at(0)); }, find_object});
    const At at(*this, object ? object : node);
    return assign(both[1], both[0], use);
  }
  std::vector<std::function<Value()>> steps = {find_object};
  for (size_t i = 0; i < arguments.size(); ++i)
    steps.emplace_back([&, i] { return argument(arguments[i], callee, i); });
  const bool assigns = is_assignment(callee.name());
  if (assigns) std::ranges::reverse(steps);
  std::vector<Value> values = in_order(steps);
  if (assigns) std::ranges::reverse(values);
  if (!callee.definition().mentions_this()) discard(values.front());
  const std::optional<Value> receiver = is_method ? std::optional(pin(values.front())) : std::nullopt;
  values.erase(values.begin());
  return inline_call(node, callee, receiver, std::move(values));
}

Value Translator::construct(const Node& node, const Node& constructor) {
  const CType type = node.type();
  const std::vector<Node> arguments = node.arguments();
  leaves_of(type);  // refuses a type that has a destructor
  if (constructor.is_defaulted()) {
    if (!arguments.empty()) return evaluate(arguments[0]);
    return default_value(type, true);
  }
  if (type.is_array()) return default_value(type, false);
  std::vector<std::function<Value()>> steps;
  for (size_t i = 0; i < arguments.size(); ++i)
    steps.emplace_back([&, i] { return argument(arguments[i], constructor, i); });
  return inline_call(node, constructor, std::nullopt, in_order(steps));
}

// Gives the frame its object, or only a result if the constructor does nothing but list the members' values.
void Translator::initialise_members(const Node& constructor, const CType& type) {
  const std::vector<Node> children = constructor.children();
  std::map<std::string, Node> written;
  const CType base = base_of(type);
  Node written_base;
  for (size_t i = 0; i < children.size(); ++i) {
    if (!children[i].is_expression()) continue;
    if (i > 0 && children[i - 1].is(CXCursor_MemberRef)) {
      written[children[i - 1].name()] = children[i];
    } else if (children[i].type().is_like(base)) {
      written_base = children[i];
    } else {
      refuse(fmt::format("this constructor of `{}`", type.spelling()));
    }
  }
  if (type.is_union()) refuse(fmt::format("this constructor of `{}`", type.spelling()));
  const bool needs_object = constructor.mentions_this() || std::ranges::any_of(type.fields(), &Node::mentions_this);
  Frame& frame = frames_.back();
  if (needs_object) frame.self = declare(object_for(constructor, "this"), type, "made", {});
  std::vector<Value> leaves;
  const auto initialise = [&](const CType& part, int64_t offset, const Node& initializer) {
    if (!initializer && needs_object && part.is_plain_data()) return;
    const Value value = pin(initializer ? initial_value(part, initializer) : default_value(part, false));
    if (needs_object) store(Value::place(part, advanced(frame.self->address, offset)), value);
    const std::vector<Value> own = value.kind == Value::Kind::Aggregate ? value.leaves : std::vector{value};
    leaves.insert(leaves.end(), own.begin(), own.end());
  };
  if (base.is_record()) initialise(base, 0, written_base);
  for (const Node& field : type.fields()) {
    initialise(field.type(), field.field_offset(),
               written.contains(field.name()) ? written.extract(field.name()).mapped() : field.initializer());
  }
  if (!written.empty()) refuse(fmt::format("this constructor of `{}`", type.spelling()));
  if (!needs_object) frame.result = Value::aggregate(type, leaves);
}

// C++ makes no copy here, so a member that the constructor leaves alone is not read.
Value Translator::load_constructed(const Value& place) {
  if (!options_.checks(Property::Ready) || place.address.bases[0]->merged) return load(place);
  std::vector<Value> values;
  for (const Leaf& leaf : leaves_of(place.type)) {
    const Address at = advanced(place.address, leaf.offset);
    values.push_back(part_at(*at.bases[0], at, leaf.bytes())->written ? load_leaf(at, leaf) : Value{});
  }
  return Value::aggregate(place.type, values);
}

Value Translator::inline_call(const Node& node, const Node& callee, const std::optional<Value>& self,
                              std::vector<Value> values) {
  const Node function = callee.definition();
  if (function) unit_.require_intact(function, here_);
  if (!function || !function.body()) {
    refuse(fmt::format("a call of `{}`, which {}", callee.name(),
                       unit_.is_builtin(callee) ? "is not supported" : "has no body here"));
  }
  if (++calls_ > kMostCalls) refuse_size(fmt::format("{} calls", kMostCalls));
  if (std::ranges::count(frames_, function, &Frame::function) > 0)
    refuse(fmt::format("recursion, through `{}`", callee.name()));
  const bool is_lambda = self && self->type.is_closure(), is_constructor = function.is(CXCursor_Constructor);
  const auto is_copied = [](const Node& capture) { return !capture.type().is_reference(); };
  Frame& frame =
      frames_.emplace_back(Frame{.function = function,
                                 .path = fmt::format("{}/{}", frames_.back().path, unit_.identify(node)),
                                 .self = is_lambda ? std::nullopt : self,
                                 .is_builtin = unit_.is_builtin(function),
                                 .copies_captures = is_lambda && std::ranges::any_of(self->type.fields(), is_copied),
                                 .result_type = CType::of(clang().getResultType(function.type().raw))});
  const CType type = frame.result_type;
  const size_t first_variable = variables_in_scope_.size();
  const Lines lines = capture([&] {
    const std::vector<Node> parameters = function.arguments();
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (!parameters[i].type().is_array()) {
        declare_variable(parameters[i], values.at(i));
        continue;
      }
      frame.variables[unit_.identify(parameters[i].canonical())] =
          declare(object_for(parameters[i], ""), parameter_type(function, i), parameters[i].name(), values.at(i));
    }
    if (is_constructor) initialise_members(function, function.parent().type());
    Object& result = object_for(function, "result");
    // It is declared only once a pass has met a `return` that is not the function's last statement.
    if (result.needed && (type.is_reference() || type.is_pointer())) {
      declare_pointer(result, "result", {});
    } else if (result.needed) {
      declare(result, type, "result", zero(type));
    }
    frame.result_object = &result;
    enter(Exit::Kind::Function);
    bool falls = false;
    const Lines body = capture([&] {
      falls = statement(function.body());
      Exit& exit = exits_.back();
      if (!falls || type.is_void() || exit.jumps == 0 || !options_.checks(Property::Assert)) return;
      exit.tested = true;
      emit(fmt::format("assert {};", exit.flag));
    });
    leave(body, falls);
    if (frame.result || (!result.needed && !is_constructor)) return;
    if (type.is_reference() || type.is_pointer()) {
      frame.result = {type.is_pointer() ? Value::Kind::Pointer : Value::Kind::Place,
                      type.pointee(),
                      {},
                      load_pointer(result.parts.at(0))};
    } else {
      frame.result = is_constructor ? load_constructed(*frame.self) : load(Value::place(type, {{&result}}));
    }
  });
  if (!lines.empty() && !frame.is_builtin) lines_.push_back("// " + function.name());
  append(lines);
  Value result = frame.result.value_or(Value{});
  end_variables(first_variable);
  if (is_constructor && frame.self) frame.self->address.bases[0]->ended = true;  // the result is a copy of it
  frames_.pop_back();
  if (result.kind == Value::Kind::Nothing && !type.is_void())
    refuse(fmt::format("`{}`, which returns no value", callee.name()));
  return result;
}

void Translator::add_precondition(const Scalar& condition) {
  const std::string text = unmarked(condition.code);
  for (const auto& [key, name] : parameter_names_) {
    Integer value;
    if (!text.starts_with(name + " == ") || value.set_str(text.substr(name.size() + 4), 10) != 0) continue;
    fixed_[name] = value;
    repeat_ = true;
  }
  preconditions_.push_back(marked("requires " + condition.code, here_));
}

// `meaning` is "assert", "assume" or "requires".
void Translator::state_condition(const Node& condition, const std::string& meaning) {
  const bool is_at_start = depth_ == 0 && !has_returned_;
  const bool is_assumed = (meaning == "requires" && frames_.size() == 1) || !options_.checks(Property::Assert);
  if (is_assumed && condition.unwrapped().binary_operator() == "&&") {
    for (const Node& half : condition.unwrapped().operands()) state_condition(half, meaning);
    return;
  }
  if (condition.unwrapped().is(CXCursor_StringLiteral)) return;
  const bool outer = std::exchange(in_condition_, is_assumed && is_at_start);
  const Scalar holds = truth(evaluate(condition));
  in_condition_ = outer;
  if (holds.is(1)) return;
  if (is_assumed && is_at_start && holds.is(0)) refuse("a condition that this launch does not meet");
  if (!is_assumed) return emit(fmt::format("assert {};", bind(holds, "holds").code));
  if (is_at_start && holds.contractual && !holds.is_literal()) return add_precondition(holds);
  // A thread for which it fails goes no further, and is not missed at a barrier.
  const Scalar assumed = bind(holds, "assumed");
  emit(fmt::format("while {} unroll 1 {{ }}", unary('!', assumed).code));
  if (!options_.checks(Property::Assert)) emit(fmt::format("assert {};", assumed.code));  // the prover learns from this
}

Value Translator::intrinsic(const Node& node, const std::string& meaning) {
  const std::vector<Node> arguments = node.arguments();
  if (meaning == "assert" || meaning == "assume" || meaning == "requires") {
    const std::optional<int> outer = meaning == "assert" ? hint_start_ : std::exchange(hint_start_, serial_);
    state_condition(arguments.at(0), meaning);
    hint_start_ = outer;
    return {};
  }
  std::vector<std::function<Value()>> steps;
  for (const Node& each : arguments) {
    const bool is_text = meaning == "ignore" && each.unwrapped().is(CXCursor_StringLiteral);
    const bool is_texture = meaning == "arbitrary" && each.type().is_record();
    if (is_texture && !each.unwrapped().is(CXCursor_DeclRefExpr)) refuse("a texture that is given by an expression");
    if (!is_text && !is_texture) steps.emplace_back([&] { return evaluate(each); });
  }
  const std::vector<Value> values = in_order(steps);
  const CType type = node.type();
  if (meaning == "ignore" || meaning == "arbitrary") {
    if (std::ranges::count(values, Value::Kind::Pointer, &Value::kind) > 0 &&
        follows_pointers(arguments[0].unwrapped())) {
      refuse("a `printf` that reads a string from memory");
    }
    for (const Value& value : values) discard(value);
    if (type.is_void()) return {};
    Value result = zero(type);
    if (meaning == "ignore") return result;
    for (Value& leaf : result.leaves) leaf.number = bind(arbitrary(number_of(leaf).type), "fetched");
    return result.kind == Value::Kind::Aggregate ? result
                                                 : Value::of(bind(arbitrary(number_of(result).type), "fetched"));
  }
  if (meaning == "fence") has_fence_ = true;
  if (meaning == "is_constant") return Value::of(literal(ir::Type::Bool, number_of(values.at(0)).is_literal() ? 1 : 0));
  if (is_collective(meaning)) return collective(meaning, values, type);
  if (type.is_void()) return {};

  const bool is_atomic = meaning.starts_with("atomic_");
  std::vector<Scalar> operands;
  for (size_t i = is_atomic ? 1 : 0; i < values.size(); ++i) operands.push_back(number_of(values[i]));
  const ir::Type result = type.scalar().value();
  if (is_atomic) return Value::of(atomic(meaning, values[0], operands));
  if (meaning == "bitcast") return Value::of(reinterpret(operands.at(0), result));
  const bool counts = meaning == "popc" || meaning == "clz" || meaning == "ffs";
  const ir::Type own = counts ? ir::Type::I32 : meaning.starts_with("is") ? ir::Type::Bool : operands.at(0).type;
  return Value::of(convert(located(apply_function(meaning, own, operands)), result));
}

}  // namespace kv::cuda_import
