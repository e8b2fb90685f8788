// The arguments, buffers, slots and arrays that stand for a kernel's parameters and variables.
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/Module.h>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "importer/lift/lifter.hpp"
#include "importer/support/llvm_ir.hpp"

namespace kv::importer {
namespace {

using lifted::Origin;

constexpr int64_t kLargestTable = 4096;
// What aligning a slot can cost.
constexpr int64_t kSlotPadding = 32;

std::vector<int64_t> shape_of(const llvm::Type* type) {
  std::vector<int64_t> shape;
  for (; type->isArrayTy(); type = type->getArrayElementType())
    shape.push_back(static_cast<int64_t>(type->getArrayNumElements()));
  const bool is_usable = shape.size() > 1 && shape.size() <= ir::kMaxRank && !llvm::is_contained(shape, 0);
  return is_usable ? shape : std::vector<int64_t>{};
}

// One that can be written.
const llvm::GlobalVariable* variable_in(const llvm::Constant& value) {
  if (const auto* named = llvm::dyn_cast<llvm::GlobalValue>(&value)) {
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(named);
    return variable != nullptr && !variable->isConstant() ? variable : nullptr;
  }
  for (const llvm::Value* part : value.operand_values()) {
    if (const llvm::GlobalVariable* found = variable_in(llvm::cast<llvm::Constant>(*part))) return found;
  }
  return nullptr;
}

Origin origin_of(Origin::Kind kind, const Variable& variable, const lifted::ArgumentPosition& position = {}) {
  const llvm::DIType* element = without_extents(variable.type);
  return {kind, position, variable.name, spelling(element), source_bytes(element), number_type(element)};
}

}  // namespace

ir::SymbolId Lifter::add_origin(ir::Symbol symbol, Origin origin) {
  const ir::SymbolId id = out_.add(std::move(symbol));
  result_.origins[id] = std::move(origin);
  if (out_.symbols[id].space == ir::Space::Slot) {
    prologue_.push_back({.kind = ir::StmtKind::Allocate, .target = out_.place(id), .span = out_.symbols[id].span});
  }
  return id;
}

void Lifter::add_arguments() {
  std::map<lifted::ArgumentPosition, ObjectId> buffers;
  for (const Argument& argument : prepared_.arguments()) {
    const Variable& variable = argument.variable;
    if (argument.type->isPointerTy()) {
      const ObjectId id = buffers[argument.position] =
          facts_.find_or_add(&argument, {.kind = Object::Kind::Argument,
                                         .variable = {variable.name, pointee_of(variable.type)},
                                         .position = argument.position,
                                         .span = out_.here});
      facts_[id].is_restricted |= is_restricted(variable.type);
      const auto leads_to_it = [&](const MapSource& map) {
        return map.kind == MapSource::Kind::Pointer &&
               argument.position == lifted::ArgumentPosition{map.parameter, map.pointer_byte};
      };
      if (llvm::none_of(prepared_.tensor_maps(), leads_to_it)) symbol_of(id);
      arguments_.push_back(pointer({{id}}));
      continue;
    }
    Type type = type_of(argument.type);
    if (const std::optional<Type> declared = number_type(variable.type);
        declared && ir::bytes(*declared) == ir::bytes(type))
      type = *declared;
    arguments_.push_back({{out_.read(add_origin({.name = variable.name, .space = ir::Space::Scalar, .type = type},
                                                origin_of(Origin::Kind::Argument, variable, argument.position)))}});
  }
  for (const lifted::Launch& launch : result_.launches) {
    std::map<int, ObjectId> first_in;
    for (const auto& [position, passed] : launch.pointers) {
      if (passed.allocation < 0 || !buffers.contains(position)) continue;
      facts_.share_cells(first_in.try_emplace(passed.allocation, buffers[position]).first->second, buffers[position]);
    }
  }
}

ObjectId Lifter::object_of(const llvm::GlobalVariable& variable) {
  using Kind = Object::Kind;
  llvm::Type* type = variable.getValueType();
  Object object{.variable = describe(variable), .global = &variable, .span = out_.here};
  if (coordinate_of(variable)) refuse("the address of `" + variable.getName().str() + "`");
  if (const llvm::GlobalVariable* other = variable.hasInitializer() ? variable_in(*variable.getInitializer()) : nullptr)
    refuse("`" + object.variable.name + "`, which starts with a pointer into `" + describe(*other).name + "`");
  object.alignment = static_cast<int64_t>(variable.getAlign().valueOrOne().value());
  if (variable.getAddressSpace() == kSharedSpace && variable.isDeclaration()) {
    object.kind = Kind::DynamicShared;
    return facts_.find_or_add(nullptr, std::move(object));
  }
  object.bytes = type->isSized() ? static_cast<int64_t>(layout_.getTypeAllocSize(type)) : 0;
  if (object.bytes == 0) refuse("`" + object.variable.name + "`, whose size is not known");
  if (variable.getAddressSpace() == kSharedSpace) {
    object.kind = Kind::Shared;
  } else if (has_fixed_contents(variable) && object.bytes <= kLargestTable) {
    if (holds_pointer(type)) refuse("a table of pointers or virtual functions that is read at run time");
    object.kind = Kind::Table;
  } else {
    object.kind = variable.isConstant() || variable.getAddressSpace() == kConstantSpace ? Kind::Constant : Kind::Global;
  }
  // With `bounds` assumed, an index past the end of a row must reach the next.
  if (request_.checks(Property::Bounds) && !object.is_buffer()) object.shape = shape_of(type);
  llvm::SmallVector<llvm::DIGlobalVariableExpression*> descriptions;
  variable.getDebugInfo(descriptions);
  for (const llvm::DIGlobalVariableExpression* each : descriptions) {
    const llvm::DIGlobalVariable* source = each->getVariable();
    const ir::Span declared =
        places_.span(source->getFile(), static_cast<int>(source->getLine()), object.variable.name);
    if (declared.line > 0) object.span = declared;
  }
  return facts_.find_or_add(&variable, std::move(object));
}

ObjectId Lifter::object_of(const llvm::AllocaInst& local) {
  if (local.isArrayAllocation()) refuse("an array whose length is not a constant");
  Object object{.kind = Object::Kind::Local, .variable = {source_name(local)}, .local = &local, .span = out_.here};
  for (const llvm::User* user : local.users()) {
    if (primitive_of(user) == Primitive::Forget)
      object.variable = prepared_.locals()[known(*llvm::cast<llvm::CallInst>(user), 1)];
  }
  object.bytes = std::max<int64_t>(1, static_cast<int64_t>(layout_.getTypeAllocSize(local.getAllocatedType())));
  object.alignment = static_cast<int64_t>(local.getAlign().value());
  if (request_.checks(Property::Bounds)) object.shape = shape_of(local.getAllocatedType());
  return facts_.find_or_add(&local, std::move(object));
}

ir::SymbolId Lifter::symbol_of(ObjectId id) {
  using Kind = Object::Kind;
  if (const auto made = symbols_.find(id); made != symbols_.end()) return made->second;
  const Object& object = facts_[id];
  const Type cell = facts_.cell_type(id);
  std::vector<int64_t> shape = object.shape;
  if (shape.empty()) shape = {object.bytes < 0 ? lifted::kUnstatedExtent : object.bytes / ir::bytes(cell)};
  if (object.is_local()) {
    if (object.bytes / ir::bytes(cell) > ir::kMaxLocalElements)
      refuse("a local array of more than " + std::to_string(ir::kMaxLocalElements) + " elements");
    const ir::SymbolId array = symbols_[id] = out_.local(object.variable.name, cell, shape);
    if (object.kind != Kind::Table) return array;
    llvm::Type* word = llvm::Type::getIntNTy(object.global->getContext(), 8 * ir::bytes(cell));
    for (int64_t byte = 0; byte < object.bytes; byte += ir::bytes(cell)) {
      const llvm::Constant* entry = llvm::ConstantFoldLoadFromConst(
          const_cast<llvm::Constant*>(object.global->getInitializer()), word, llvm::APInt(64, byte), layout_);
      if (entry == nullptr) refuse("a table whose initialiser is not understood");
      std::vector<Expr> position;
      position.reserve(shape.size());
      int64_t stride = object.bytes;
      for (const int64_t extent : shape) position.push_back(out_.wide(byte / (stride /= extent) % extent));
      const Expr bits = llvm::isa<llvm::UndefValue>(entry) ? out_.constant(cell, 0) : number(entry, cell);
      prologue_.push_back(rewrite::make_assign(out_.place(array, std::move(position)), bits, out_.here));
    }
    return array;
  }
  ir::Symbol symbol{.name = object.variable.name,
                    .space = object.is_shared() ? ir::Space::Slot : ir::Space::Buffer,
                    .type = cell,
                    .span = object.span};
  for (const int64_t extent : shape) symbol.shape.push_back(out_.constant(Type::Exact, extent));
  if (object.is_buffer() && object.is_written) symbol.direction = ir::Direction::InOut;
  const Origin::Kind kind = object.kind == Kind::Argument        ? Origin::Kind::Argument
                            : object.kind == Kind::Indirect      ? Origin::Kind::Indirect
                            : object.kind == Kind::DynamicShared ? Origin::Kind::DynamicShared
                                                                 : Origin::Kind::Variable;
  Origin origin = origin_of(kind, object.variable, object.position);
  origin.is_restricted = object.is_restricted;
  origin.needed_alignment = object.needed_alignment;
  origin.cached_reads = object.cached_reads;
  origin.exclusive_accesses = object.exclusive_accesses;
  if (object.global != nullptr && object.variable.type == nullptr) {  // nothing describes an `extern` variable
    llvm::Type* element = object.global->getValueType();
    while (element->isArrayTy()) element = element->getArrayElementType();
    if (element->isSized()) origin.element_bytes = static_cast<int64_t>(layout_.getTypeAllocSize(element));
  }
  if (object.kind == Kind::Tensor) {
    origin.kind = Origin::Kind::TensorMap;
    symbol.shape.assign(object.rank, out_.constant(Type::Exact, 1));
  }
  if (object.is_shared() && prepared_.is_pipelined()) describe_slot(id, symbol, origin);
  return symbols_[id] = add_origin(std::move(symbol), std::move(origin));
}

ir::SymbolId Lifter::flags_of(ObjectId id) {
  if (const auto made = set_flags_.find(id); made != set_flags_.end()) return made->second;
  ir::Symbol flags = out_.symbols[symbol_of(id)];
  flags.type = Type::Bool;
  flags.name += "_is_set";
  return set_flags_[id] = out_.add(std::move(flags));
}

ir::Expr Lifter::extra_argument(Origin::Kind kind, ObjectId id) {
  const auto [entry, is_new] = extra_arguments_.try_emplace({kind, id});
  if (is_new) {
    const std::string& stem = facts_[id].variable.name;
    const std::string name = kind == Origin::Kind::IsNull    ? stem + "_is_null"
                             : kind == Origin::Kind::Address ? stem + "_address"
                                                             : "arbitrary";
    const Type type = kind == Origin::Kind::IsNull ? Type::Bool : kind == Origin::Kind::Address ? Type::U64 : Type::F64;
    entry->second =
        add_origin({.name = name, .space = ir::Space::Scalar, .type = type}, {kind, facts_[id].position, name});
  }
  return out_.read(entry->second);
}

ir::Expr Lifter::unset_value(size_t local, Type type) {
  if (prepared_.locals()[local].may_stay_unset) return arbitrary(type);
  const std::string& name = prepared_.locals()[local].name;
  const auto [entry, is_new] = unset_slots_.try_emplace({name, type});
  if (is_new) {
    entry->second =
        add_origin({.name = name, .space = ir::Space::Slot, .type = type, .shape = {out_.constant(Type::Exact, 1)}},
                   {.kind = Origin::Kind::Unset, .name = name});
  }
  return out_.read(entry->second, {out_.constant(Type::I32, 0)});
}

// Variables lie end to end in any order, so one is also aligned to what divides the sizes of all its neighbours.
int64_t Lifter::certain_alignment(const Object& variable) {
  constexpr int64_t kAlignmentOfSpace = 256, kAlignmentOfDynamic = 16;
  int64_t by_neighbours = kAlignmentOfSpace;
  if (variable.is_shared()) {
    for (ObjectId id = 0; id < facts_.count(); ++id) {
      const Object& other = facts_[id];
      if (other.kind == Object::Kind::Shared && &other != &variable)
        by_neighbours = std::gcd(by_neighbours, other.bytes);
    }
  } else {
    for (const llvm::GlobalVariable& other : variable.global->getParent()->globals()) {
      // Clang and nvcc put `const` variables in different spaces.
      const bool may_lie_beside = other.getAddressSpace() == variable.global->getAddressSpace() || other.isConstant() ||
                                  variable.global->isConstant();
      const bool is_users = !other.getName().starts_with("llvm.") && !other.getName().starts_with("__kverify");
      if (&other == variable.global || other.isDeclaration() || !may_lie_beside || !is_users) continue;
      by_neighbours = std::gcd(by_neighbours, static_cast<int64_t>(layout_.getTypeAllocSize(other.getValueType())));
    }
  }
  return std::max(
      {variable.alignment, by_neighbours, variable.kind == Object::Kind::DynamicShared ? kAlignmentOfDynamic : 1});
}

// The IR takes each buffer and slot to be aligned for its accesses.
void Lifter::check_declared_alignments(const ir::Kernel& kernel) {
  const std::vector<int64_t> needed = ir::required_alignments(kernel);
  for (const auto& [id, symbol] : symbols_) {
    const Object& object = facts_[id];
    // What a copy needs depends on its tensor map, so binding judges the slots of a pipeline.
    if (object.is_shared() && prepared_.is_pipelined()) continue;
    const int64_t alignment = std::max(object.is_local() ? 1 : needed[symbol], object.needed_alignment);
    if (object.global == nullptr || alignment <= certain_alignment(object)) continue;
    const std::string bytes = std::to_string(alignment);
    throw Unsupported{"`" + object.variable.name + "`, which may not lie at the multiple of " + bytes +
                          " bytes that its accesses need",
                      object.span, "declare it `__align__(" + bytes + ")`"};
  }
}

// In whatever order the compiler lays the variables out.
int64_t Lifter::static_shared_bytes() {
  uint64_t among_static = 1, of_dynamic = 1, bytes = 0;
  for (ObjectId id = 0; id < facts_.count(); ++id) {
    const auto alignment = static_cast<uint64_t>(facts_[id].alignment);
    if (facts_[id].kind == Object::Kind::Shared) among_static = std::max(among_static, alignment);
    if (facts_[id].kind == Object::Kind::DynamicShared) of_dynamic = std::max<uint64_t>(alignment, 16);
  }
  for (ObjectId id = 0; id < facts_.count(); ++id) {
    if (facts_[id].kind == Object::Kind::Shared) bytes += llvm::alignTo(facts_[id].bytes, among_static);
  }
  return static_cast<int64_t>(llvm::alignTo(bytes, of_dynamic));
}

void Lifter::size_dynamic_shared() {
  result_.static_shared_bytes = static_shared_bytes();
  int64_t left = request_.target.shared_bytes;
  ir::Symbol* dynamic = nullptr;
  for (const auto& [id, origin] : result_.origins) {
    ir::Symbol& symbol = out_.symbols[id];
    if (origin.kind == Origin::Kind::DynamicShared) {
      dynamic = &symbol;
    } else if (symbol.space == ir::Space::Slot) {
      left -= ir::byte_count(symbol) + kSlotPadding;
    }
  }
  if (dynamic != nullptr) dynamic->shape[0].value = std::max(left, kSlotPadding) / ir::bytes(dynamic->type);
}

}  // namespace kv::importer
