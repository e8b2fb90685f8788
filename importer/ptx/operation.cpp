#include "importer/ptx/operation.hpp"

#include "importer/support/llvm_ir.hpp"

#include <llvm/ADT/StringExtras.h>

namespace kv::importer::ptx {

std::optional<Type> find_type(llvm::LLVMContext& context, llvm::StringRef name) {
  if (name == "pred") return Type{llvm::Type::getInt1Ty(context)};
  const unsigned lanes = name.ends_with("16x2") && name.consume_back("x2") ? 2 : 1;
  if (name == "f16") return Type{llvm::Type::getHalfTy(context), lanes};
  if (name == "bf16") return Type{llvm::Type::getBFloatTy(context), lanes};
  if (name == "f32") return Type{llvm::Type::getFloatTy(context)};
  if (name == "f64") return Type{llvm::Type::getDoubleTy(context)};
  unsigned width = 0;
  if (name.find_first_of("bus") != 0 || name.drop_front().getAsInteger(10, width)) return std::nullopt;
  if (width != 8 && width != 16 && width != 32 && width != 64) return std::nullopt;
  return Type{llvm::Type::getIntNTy(context, width), lanes, name[0] == 's'};
}

Operation::Operation(Builder& builder, Registers& registers, const Instruction& instruction, Value* guard)
    : b(builder),
      opcode(llvm::StringRef(instruction.mnemonic).split('.').first),
      registers_(registers),
      instruction_(instruction),
      guard_(guard) {
  for (const llvm::StringRef word : llvm::split(instruction.mnemonic, '.')) modifiers_.push_back(word.str());
  modifiers_.erase(modifiers_.begin());
}

void Operation::refuse() const { throw Refusal{"the PTX instruction `" + instruction_.mnemonic + "`"}; }

void Operation::need(bool condition) const {
  if (!condition) refuse();
}

void Operation::finish() const { need(modifiers_.empty() && used_.size() == count() && wrote_second_ == has_second()); }

std::string Operation::take(Names choices) {
  const auto found = llvm::find_if(modifiers_, [&](llvm::StringRef word) { return llvm::is_contained(choices, word); });
  if (found == modifiers_.end()) return "";
  std::string taken = *found;
  modifiers_.erase(found);
  return taken;
}

std::string Operation::take_prefixed(llvm::StringRef prefix) {
  const auto found = llvm::find_if(modifiers_, [&](llvm::StringRef word) { return word.starts_with(prefix); });
  return found == modifiers_.end() ? "" : take({llvm::StringRef(*found)});
}

Type Operation::take_type() {
  for (auto word = modifiers_.begin(); word != modifiers_.end(); ++word) {
    if (const auto type = find_type(b.getContext(), *word)) {
      modifiers_.erase(word);
      return *type;
    }
  }
  refuse();
}

Type Operation::take_integer_type() {
  const Type type = take_type();
  need(!type.is_float());
  return type;
}

Type Operation::take_float_type() {
  const Type type = take_type();
  need(type.is_float());
  return type;
}

bool Operation::has_float_type() const {
  return llvm::any_of(modifiers_, [&](llvm::StringRef word) {
    const auto type = find_type(b.getContext(), word);
    return type && type->is_float();
  });
}

bool Operation::is_last_type_float() const {
  const auto type = find_type(b.getContext(), llvm::StringRef(instruction_.mnemonic).rsplit('.').second);
  return type && type->is_float();
}

const Operand& Operation::operand(size_t index) {
  need(index < count());
  used_.insert(index);
  return instruction_.operands[index];
}

size_t Operation::length(size_t index) const {
  need(index < count());
  const Operand* list = &instruction_.operands[index];
  if (list->kind == Operand::Kind::Pair) list = list->items.data();
  return list->kind == Operand::Kind::Vector ? list->items.size() : 1;
}

std::vector<Operand> Operation::items(const Operand& operand, size_t size) const {
  std::vector<Operand> all = operand.kind == Operand::Kind::Vector ? operand.items : std::vector{operand};
  need(all.size() == size);
  return all;
}

Value* Operation::unknown_result(llvm::Type* type) {
  Values sources;
  const std::function<void(const Operand&)> add = [&](const Operand& source) {
    if (source.kind == Operand::Kind::Name && registers_.has(source.name))
      sources.push_back(registers_.read(source.name));
    llvm::for_each(source.items, add);
  };
  for (size_t index = 1; index < count(); ++index) add(operand(index));
  return b.primitive(Primitive::Arbitrary, type, sources);
}

unsigned Operation::width(size_t index) {
  if (operand(index).kind != Operand::Kind::Name) return 32;
  const Value* value = registers_.read(operand(index).name);
  return value->getType()->isPointerTy() ? 64 : width_of(value);
}

Value* Operation::word(size_t index) {
  const Operand& held = operand(index);
  const bool is_float = held.kind == Operand::Kind::Name && registers_.read(held.name)->getType()->isFloatTy();
  return read(held, is_float ? b.getFloatTy() : b.getInt32Ty());
}

uint64_t Operation::constant(size_t index) {
  const auto* value = llvm::dyn_cast<llvm::ConstantInt>(in32(index));
  if (value == nullptr) throw Refusal{"the PTX instruction `" + instruction_.mnemonic + "` with a varying operand"};
  return value->getZExtValue();
}

Values Operation::in_list(size_t index, llvm::Type* type, size_t size) {
  Values values;
  for (const Operand& item : items(operand(index), size)) values.push_back(read(item, type));
  return values;
}

Value* Operation::pointer_in(const Operand& operand) {
  need(operand.kind == Operand::Kind::Name);
  Value* value = registers_.read(operand.name);
  need(value->getType()->isIntOrPtrTy());
  return value->getType()->isPointerTy() ? value : b.as(value, b.getPtrTy());
}

Value* Operation::address(size_t index) {
  const Operand& place = operand(index);
  need(place.kind == Operand::Kind::Address && place.items.size() == 1);
  Value* base = pointer_in(place.items[0]);
  // Only an intrinsic has an operand whose type names its space.
  if (base->getType() == b.getPtrTy()) {
    const auto names = [&](const char* space) { return llvm::StringRef(instruction_.mnemonic).contains(space); };
    const bool is_converted = names(".shared") || names(".local") || names(".const");
    assert_that(b, b.primitive(Primitive::InForm, b.getInt1Ty(), {base, b.getInt1(is_converted)}),
                is_converted ? "this address is not converted for its kind of memory, as by `__cvta_generic_to_shared`"
                             : "this address is converted for another kind of memory than the instruction takes");
    // The access itself takes a pointer.
    if (is_converted) base = b.as(b.as(b.as(base, b.getInt64Ty()), b.getPtrTy(kOperandSpace)), b.getPtrTy());
  }
  return place.bits == 0 ? base : b.CreatePtrAdd(base, b.getInt64(place.bits));
}

Values Operation::tensor(size_t index, size_t rank) {
  const Operand& place = operand(index);
  need(place.kind == Operand::Kind::Address && place.items.size() == 2);
  Values values = {b.CreatePtrAdd(pointer_in(place.items[0]), b.getInt64(place.bits))};
  for (const Operand& coordinate : items(place.items[1], rank)) values.push_back(read(coordinate, b.getInt32Ty()));
  return values;
}

Value* Operation::read(const Operand& operand, llvm::Type* type) {
  const unsigned width = type->getPrimitiveSizeInBits().getFixedValue();
  switch (operand.kind) {
    case Operand::Kind::Name: {
      Value* value = registers_.read(operand.name);
      if (value->getType()->isPointerTy()) value = b.as(value, b.getInt64Ty());
      need(width_of(value) >= width && (width == 1) == (width_of(value) == 1) && (width == 1 || !operand.is_negated));
      return operand.is_negated ? b.CreateNot(value) : b.as(value, type);
    }
    case Operand::Kind::Integer:
      need(!type->isFPOrFPVectorTy() || operand.bits == 0);
      return width == 1 ? b.getInt1(operand.bits != 0) : b.as(b.getInt64(operand.bits), type);
    case Operand::Kind::Single:
    case Operand::Kind::Double: {
      llvm::Type* written = operand.kind == Operand::Kind::Single ? b.getFloatTy() : b.getDoubleTy();
      Value* value = b.as(b.getInt64(operand.bits), written);
      if (type->isFloatTy() || type->isDoubleTy()) return b.CreateFPCast(value, type);
      need(width_of(value) == width);
      return b.as(value, type);
    }
    default: refuse();
  }
}

void Operation::write(const Operand& operand, Value* value, bool is_signed) {
  if (operand.kind == Operand::Kind::Sink) return;
  need(operand.kind == Operand::Kind::Name && !operand.is_negated);
  llvm::Type* type = registers_.type_of_target(operand.name);
  const unsigned width = type->getPrimitiveSizeInBits().getFixedValue();
  need(width >= width_of(value) && (width == 1) == (width_of(value) == 1));
  value = b.as(value, type, is_signed);
  registers_.write(operand.name, guard_ == nullptr ? value : b.choose(guard_, value, registers_.read(operand.name)));
}

void Operation::out_list(const Values& values, bool is_signed) {
  const std::vector<Operand> targets = items(has_second() ? operand(0).items[0] : operand(0), values.size());
  for (size_t i = 0; i < values.size(); ++i) write(targets[i], values[i], is_signed);
}

bool Operation::has_second() const { return count() > 0 && instruction_.operands[0].kind == Operand::Kind::Pair; }

void Operation::out_second(Value* value) {
  need(has_second());
  write(operand(0).items[1], value, false);
  wrote_second_ = true;
}

void Operation::map(const Type& type, size_t arity, llvm::function_ref<Value*(const Values&)> function) {
  std::vector<Values> lanes(type.lanes);
  for (size_t index = 1; index <= arity; ++index) {
    const Values parts = b.unpack(in(index, type.whole()), type.scalar);
    for (size_t i = 0; i < lanes.size(); ++i) lanes[i].push_back(parts[i]);
  }
  Values results;
  for (const Values& operands : lanes) results.push_back(function(operands));
  out(b.pack(results));
}

}  // namespace kv::importer::ptx
