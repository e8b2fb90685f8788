// Declarations of variables and memory, and the values that they start with.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "language/cuda_import/translator.hpp"

namespace kv::cuda_import {
namespace {

constexpr int64_t kLargestTableBytes = 1024;

Address start_of(Object& object) { return {.bases = {&object}, .subscripted = true}; }

void add_value(std::vector<Value>& leaves, const Value& value) {
  if (value.kind != Value::Kind::Aggregate) return leaves.push_back(value);
  leaves.insert(leaves.end(), value.leaves.begin(), value.leaves.end());
}

bool is_zero_bits(const Value& value) {
  return value.kind == Value::Kind::Number && value.number.is_literal() &&
         reinterpret(value.number, unsigned_type(ir::bytes(value.number.type))).is(0);
}

}  // namespace

Object& Translator::object_for(const Node& node, std::string_view role) {
  const std::string key = fmt::format("{}/{}{}", frames_.back().path, unit_.identify(node), role);
  return objects_.try_emplace(key, Object{.number = static_cast<int>(objects_.size()) + 1}).first->second;
}

Object& Translator::memory(const std::string& key, Object::Space space, const std::string& name, const CType& type) {
  if (const auto known = objects_.find(key); known != objects_.end()) return known->second;
  Object object{space, static_cast<int>(objects_.size()) + 1, name, type, here_};
  object.parts = {array_part(type)};
  object.parts[0].name = lasting_name(name);
  if (!options_.checks(Property::Bounds)) object.parts[0].shape.clear();  // an index past its row reaches the next
  return *memories_.emplace_back(&objects_.emplace(key, std::move(object)).first->second);
}

void Translator::declare_part(Object& object, Part& part, const Value& initial) {
  const bool is_array = part.kind == Part::Kind::Array, is_set = initial.kind != Value::Kind::Nothing;
  const std::string stem = object.name + part.suffix;
  part.serial = ++serial_;
  part.starts_unset = !is_set;
  part.pristine = true;
  part.captured = false;
  part.initial = initial;
  if (!is_array && !part.written && is_set) {
    // The prelude's functions read each scalar parameter that they name, so those can wait.
    const bool will_be_read = frames_.back().is_builtin && object.parts.size() == 1 && !object.name.empty();
    part.initial = will_be_read ? pin(initial, stem) : bind(initial, stem);
    return;
  }
  const int64_t cells = part.bytes / ir::bytes(part.cell);
  part.name = fresh(part.kind == Part::Kind::Pointer ? stem + "_at" : stem);
  if (part.kind == Part::Kind::Pointer) {
    if (is_set) admit(part, initial.address);
    const Scalar offset = offset_in(initial.address, std::max<int64_t>(part.unit, 1));
    if (part.unit != 0) emit(fmt::format("var {}: i64 = {};", part.name, convert(offset, ir::Type::I64).code));
    part.base_name = fresh(stem + "_in");
    if (part.bases.size() > 1)
      emit(fmt::format("var {}: i32 = {};", part.base_name, selector_of(initial.address).code));
  } else {
    const bool is_garbage = part.maybe_unset && !options_.checks(Property::Ready);
    const Scalar value = is_set && !is_array ? initial.number
                         : is_garbage        ? arbitrary(part.cell)
                                             : literal(part.cell, 0);
    const std::vector<int64_t> shape = part.shape.empty() ? std::vector{cells} : part.shape;
    emit(fmt::format("var {}: {}{} = {};", part.name, name(part.cell),
                     is_array ? fmt::format("[{}]", fmt::join(shape, ", ")) : "", value.code));
    if (is_garbage && is_array) fill_with_garbage(part, shape);
  }
  if (!part.maybe_unset || !options_.checks(Property::Ready)) return;
  part.set_name = fresh(stem + "_set");
  emit(fmt::format("var {}: u8{} = 0;", part.set_name, is_array ? fmt::format("[{}]", cells) : ""));
}

// Cells that were never set need not be equal.
void Translator::fill_with_garbage(const Part& part, const std::vector<int64_t>& shape) {
  std::string loops;
  std::vector<std::string> indices;
  for (const int64_t extent : shape) {
    indices.push_back(fresh("cell"));
    loops += fmt::format("for {} in 0..{} {{ ", indices.back(), extent);
  }
  emit(fmt::format("{}{}[{}] = {}; {}", loops, part.name, fmt::join(indices, ", "), arbitrary(part.cell).code,
                   std::string(shape.size(), '}')));
}

Value Translator::declare(Object& object, const CType& type, const std::string& name, const Value& initial) {
  if (type.size() < 0) refuse(fmt::format("a variable of the type `{}`", type.spelling()));
  if (object.parts.empty()) object.parts = parts_of(type, false);
  for (Part& part : object.parts) {
    if (!options_.checks(Property::Bounds)) part.shape.clear();
  }
  object.name = name;
  object.type = type;
  object.ended = false;
  const std::vector<Leaf> leaves = initial.kind == Value::Kind::Nothing ? std::vector<Leaf>() : leaves_of(type);
  std::vector<Value> values;
  if (initial.kind != Value::Kind::Nothing) add_value(values, initial);
  if (values.size() != leaves.size()) refuse(fmt::format("this way of initialising `{}`", type.spelling()));
  std::vector<size_t> stored;
  for (Part& part : object.parts) {
    std::vector<size_t> inside;
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (leaves[i].offset >= part.offset && leaves[i].offset < part.offset + part.bytes) inside.push_back(i);
    }
    const auto is_unset = [&](size_t i) { return values[i].kind == Value::Kind::Nothing; };
    const bool is_set = !inside.empty() && std::ranges::none_of(inside, is_unset);
    declare_part(object, part, is_set ? values[inside[0]] : Value{});
    if (part.kind != Part::Kind::Array) continue;
    std::ranges::copy_if(inside, std::back_inserter(stored),
                         [&](size_t i) { return !is_unset(i) && !(is_set && is_zero_bits(values[i])); });
  }
  for (const size_t i : stored) store_number(advanced(Address{{&object}}, leaves[i].offset), values[i].number);
  return Value::place(type, start_of(object));
}

// For a pointer or reference that has no declaration of its own.
void Translator::declare_pointer(Object& object, const std::string& name, const Address& initial) {
  if (object.parts.empty()) object.parts.push_back({.kind = Part::Kind::Pointer, .bytes = 8, .written = true});
  object.name = name;
  declare_part(object, object.parts[0], Value::pointer({}, initial));
}

Value Translator::declare_variable(const Node& variable, const Value& initial) {
  const CType type = variable.type();
  Value place;
  if (!type.is_reference()) {
    place = declare(object_for(variable, ""), type, variable.name(), initial);
    variables_in_scope_.push_back(place.address.bases[0]);
  } else if (initial.kind == Value::Kind::Place) {
    place = bind(initial, variable.name());
  } else if (type.pointee().is_const() || type.raw.kind == CXType_RValueReference) {
    place = declare(object_for(variable, ""), type.pointee(), variable.name(), initial);
  } else {
    refuse("a reference to this kind of expression");
  }
  return frames_.back().variables[unit_.identify(variable.canonical())] = place;
}

void Translator::end_variables(size_t first) {
  for (; variables_in_scope_.size() > first; variables_in_scope_.pop_back()) variables_in_scope_.back()->ended = true;
}

Value Translator::function_place(const Node& function) {
  const bool is_static = clang().CXXMethod_isStatic(function.raw) != 0;
  if (!function.is(CXCursor_FunctionDecl) && !is_static) refuse("a pointer to a member");
  // Clang gives the function that stands for a lambda an empty body.
  if (function.parent().type().is_closure()) refuse("a lambda that is used as a function pointer");
  const std::string key = fmt::format("function {}", unit_.identify(function.canonical()));
  const Object fresh_object{.number = static_cast<int>(objects_.size()) + 1, .function = function};
  return Value::place(function.type(), {{&objects_.try_emplace(key, fresh_object).first->second}});
}

Value Translator::temporary(const Node& node, const Value& value) {
  if (value.kind == Value::Kind::Place) return value;
  return declare(object_for(node, "temporary"), node.type(), "t", value);
}

Value Translator::look_up(const Node& declaration) {
  const int identity = unit_.identify(declaration.canonical());
  bool is_copy = false;
  for (size_t level = frames_.size(); level-- > 0;) {
    const Frame& frame = frames_[level];
    const auto found = frame.variables.find(identity);
    if (found == frame.variables.end()) {
      is_copy = is_copy || frame.copies_captures;
      continue;
    }
    const auto differs_from_copy = [](const Part& part) {
      return part.captured ? part.written_after_capture : part.written;
    };
    const auto changes = [&](const Object* object) {
      return object == nullptr || object->space != Object::Space::Local ||
             std::ranges::any_of(object->parts, differs_from_copy);
    };
    if (is_copy && std::ranges::any_of(found->second.address.bases, changes)) {
      refuse(fmt::format("a lambda that copies `{}`, which changes", declaration.name()));
    }
    return found->second;
  }
  if (!statics_.contains(identity)) statics_[identity] = static_variable(declaration);
  return statics_[identity];
}

Value Translator::static_variable(const Node& declaration) {
  const Node variable = declaration.definition() ? declaration.definition() : declaration;
  const std::string name = variable.name();
  const CType type = variable.type();
  if (unit_.is_builtin(variable) && (name.ends_with("Idx") || name.ends_with("Dim")))
    return launch_variable(name, type);
  if (!variable.is(CXCursor_VarDecl) || type.is_reference()) refuse(fmt::format("this use of `{}`", name));
  unit_.require_intact(variable, here_);
  const auto in_memory = [&](Object::Space space, const std::string& key) {
    const At at(*this, variable);
    return Value::place(type, start_of(memory(key, space, name, type)));
  };
  if (unit_.has_attribute(variable, "alias")) refuse("the attribute `alias`");
  // Declarations in different scopes can name one symbol, as with `extern "C"`.
  const Node scope = variable.parent();
  const bool has_symbol = !scope.is_function() && !scope.type().is_record();
  const std::string key = "static " + (has_symbol ? take(clang().Cursor_getMangling(variable.raw))
                                                  : std::to_string(unit_.identify(variable.canonical())));
  if (variable.child(CXCursor_CUDASharedAttr)) {
    const bool is_dynamic = type.size() < 0 || clang().Cursor_getStorageClass(variable.raw) == CX_SC_Extern;
    return in_memory(Object::Space::Slot, is_dynamic ? "dynamic shared memory" : key);
  }
  CType element = type;
  bool is_constant = type.is_const();
  for (; element.is_array(); element = element.element()) is_constant = is_constant || element.element().is_const();
  is_constant = is_constant && !type.is_volatile() && !element.is_volatile() && !has_mutable_member(element);
  if (is_constant && type.scalar()) {
    if (const auto integer = variable.integer_value()) return Value::of(literal(*type.scalar(), *integer));
    if (const auto real = variable.real_value()) return Value::of(real_literal(*type.scalar(), *real));
  }
  if (clang().Cursor_hasVarDeclGlobalStorage(variable.raw) != 1) refuse(fmt::format("this use of `{}`", name));
  if (is_constant && variable.initializer() && type.size() <= kLargestTableBytes) {
    Value table;
    frames_.push_back({.function = variable, .path = key});
    const Lines lines = capture(
        [&] { table = declare(object_for(variable, ""), type, name, initial_value(type, variable.initializer())); });
    frames_.pop_back();
    prologue_.insert(prologue_.end(), lines.begin(), lines.end());
    return table;
  }
  return in_memory(Object::Space::Buffer, key);
}

Value Translator::zero(const CType& type) {
  std::vector<Value> values;
  for (const Leaf& leaf : leaves_of(type)) {
    values.push_back(leaf.number ? Value::of(literal(*leaf.number, 0))
                                 : Value::pointer(leaf.type.pointee(), {{nullptr}}));
  }
  return type.is_record() || type.is_array() ? Value::aggregate(type, values) : values.at(0);
}

// Outside a constructor of the user's, the object that is being made has no address for `this` to be.
Node Translator::member_initializer(const Node& field) const {
  if (field.mentions_this()) refuse("a member's initialiser that uses another member");
  return field.initializer();
}

// libclang shows no call for this, and no constructors in an instantiated template.
Value Translator::default_constructed(const CType& type) {
  for (const Node& member : type.declaration().children()) {
    const bool is_it = member.is(CXCursor_Constructor) && member.arguments().empty() && !member.is_defaulted();
    if (is_it && member.definition().body()) return pin(inline_call(member, member, std::nullopt, {}));
  }
  refuse(fmt::format("a member or element of the type `{}`, which has a constructor", type.spelling()));
}

// What an object has that nothing initialises.
Value Translator::default_value(const CType& type, bool zeroed) {
  if (type.is_plain_data()) {
    if (zeroed) return zero(type);
    if (!type.is_record() && !type.is_array()) return {};
    return Value::aggregate(type, std::vector<Value>(leaves_of(type).size()));
  }
  leaves_of(type);  // refuses a type that has a destructor
  std::vector<Value> leaves;
  if (type.is_array()) {
    for (int64_t i = 0; i < type.length(); ++i) add_value(leaves, default_value(type.element(), zeroed));
    return Value::aggregate(type, leaves);
  }
  if (type.is_union() || has_default_constructor(type)) return default_constructed(type);
  if (const CType base = base_of(type); base.is_record()) add_value(leaves, default_value(base, zeroed));
  for (const Node& field : type.fields()) {
    const Node initializer = member_initializer(field);
    add_value(leaves,
              pin(initializer ? initial_value(field.type(), initializer) : default_value(field.type(), zeroed)));
  }
  return Value::aggregate(type, leaves);
}

// libclang shows a list as it was written, so braces may be left out and nothing is converted yet.
void Translator::take_initializers(const CType& type, std::deque<Node>& items, std::vector<Value>& leaves) {
  if (type.is_array()) {
    for (int64_t i = 0; i < type.length(); ++i) take_initializer(type.element(), items, leaves);
    return;
  }
  // The prelude's constructors take their members' values in order.
  const bool lists_members = unit_.is_builtin(type.declaration()) && items.size() >= type.fields().size();
  if (type.is_union() || (has_own_constructor(type) && !lists_members)) {
    refuse(fmt::format("a list that initialises `{}`", type.spelling()));
  }
  if (const CType base = base_of(type); base.is_record()) take_initializer(base, items, leaves);
  for (const Node& field : type.fields()) {
    if (items.empty() && field.initializer()) items.push_back(member_initializer(field));
    take_initializer(field.type(), items, leaves);
  }
}

void Translator::take_initializer(const CType& type, std::deque<Node>& items, std::vector<Value>& leaves) {
  if (items.empty()) return add_value(leaves, default_value(type, true));
  const Node item = items.front();
  if (item.type().is_void() && !item.is(CXCursor_InitListExpr)) refuse("a designated initialiser");
  const bool is_whole =
      item.is(CXCursor_InitListExpr) || item.type().is_like(type) || (!type.is_record() && !type.is_array());
  // Such an item goes to a constructor, and not to the first member.
  if (!is_whole && type.is_record() && type.fields().size() > 1 && has_own_constructor(type)) {
    refuse(fmt::format("a list that initialises `{}`", type.spelling()));
  }
  if (!is_whole) return take_initializers(type, items, leaves);
  items.pop_front();
  add_value(leaves, pin(initial_value(type, item)));
}

Value Translator::initial_value(const CType& type, const Node& initializer) {
  const Node list = initializer.unwrapped();
  if (!list.is(CXCursor_InitListExpr)) return converted(evaluate(initializer), type);
  const At at(*this, list);
  const std::vector<Node> written = list.operands();
  if (written.empty()) return default_value(type, true);
  if ((!type.is_record() && !type.is_array()) || written[0].type().is_like(type))
    return initial_value(type, written[0]);
  leaves_of(type);
  std::deque<Node> items(written.begin(), written.end());
  std::vector<Value> leaves;
  take_initializers(type, items, leaves);
  if (!items.empty()) refuse(fmt::format("this list for `{}`", type.spelling()));
  return Value::aggregate(type, leaves);
}

// The obligations take each instance of a float's bits for a value of its own.
Scalar Translator::arbitrary(ir::Type type) {
  if (arbitrary_name_.empty()) arbitrary_name_ = lasting_name("arbitrary");
  const Scalar bits = reinterpret(variable(ir::Type::F64, arbitrary_name_), ir::Type::U64);
  return reinterpret(convert(bits, unsigned_type(ir::bytes(type))), type);
}

}  // namespace kv::cuda_import
