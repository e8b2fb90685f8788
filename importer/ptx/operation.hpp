// One PTX instruction while it is translated. Its translation takes the modifiers and operands that it understands,
// and any that is left over refuses it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "importer/ptx/registers.hpp"
#include "importer/ptx/syntax.hpp"

namespace kv::importer::ptx {

struct Type {
  llvm::Type* scalar = nullptr;
  unsigned lanes = 1;  // 2 for f16x2 and its like
  bool is_signed = false;

  bool is_float() const { return scalar->isFloatingPointTy(); }
  unsigned scalar_width() const { return scalar->getPrimitiveSizeInBits().getFixedValue(); }
  llvm::Type* whole() const { return lanes == 1 ? scalar : llvm::Type::getInt32Ty(scalar->getContext()); }
};
std::optional<Type> find_type(llvm::LLVMContext& context, llvm::StringRef name);

inline constexpr const char* kCarry = "carry flag";  // a register

class Operation {
 public:
  using Names = std::initializer_list<llvm::StringRef>;

  // Unless `guard` is null, registers keep their values where it is false.
  Operation(Builder& builder, Registers& registers, const Instruction& instruction, Value* guard);

  Builder& b;
  const std::string opcode;

  [[noreturn]] void refuse() const;
  void need(bool condition) const;
  void finish() const;

  bool take(llvm::StringRef modifier) { return !take({modifier}).empty(); }
  std::string take(Names choices);  // the first modifier that is among them, or ""
  std::string take_prefixed(llvm::StringRef prefix);
  Type take_type();
  Type take_integer_type();
  Type take_float_type();
  bool has_float_type() const;
  bool is_last_type_float() const;  // whether the mnemonic ends in a float type that find_type() knows

  size_t count() const { return instruction_.operands.size(); }
  size_t length(size_t index) const;  // of a vector; 1 for anything else
  unsigned width(size_t index);       // of a register; 32 for anything else
  Value* in(size_t index, llvm::Type* type) { return read(operand(index), type); }
  Value* in32(size_t index) { return in(index, b.getInt32Ty()); }
  Value* predicate(size_t index) { return in(index, b.getInt1Ty()); }
  Value* word(size_t index);  // 32 bits, as a float if the register is one
  uint64_t constant(size_t index);
  Values in_list(size_t index, llvm::Type* type, size_t size);
  Value* pointer(size_t index) { return pointer_in(operand(index)); }
  Value* address(size_t index);              // [pointer + offset]
  Values tensor(size_t index, size_t rank);  // [map, {coordinates}]
  bool is_sink(size_t index) { return operand(index).kind == Operand::Kind::Sink; }
  void ignore(size_t index) { operand(index); }
  Value* unknown_result(llvm::Type* type);  // which needs every source to be set

  // The result is operand 0. A wider register gets it extended.
  void out(Value* value, bool is_signed = false) { out_list({value}, is_signed); }
  void out_list(const Values& values, bool is_signed = false);
  bool has_second() const;  // d|p
  void out_second(Value* value);
  // out(function(operands 1 to `arity`)), for each lane of a packed type.
  void map(const Type& type, size_t arity, llvm::function_ref<Value*(const Values&)> function);

  Value* carry() { return registers_.read(kCarry); }
  void set_carry(Value* value) { write({.name = kCarry}, value, false); }

 private:
  const Operand& operand(size_t index);
  std::vector<Operand> items(const Operand& operand, size_t size) const;
  Value* read(const Operand& operand, llvm::Type* type);
  Value* pointer_in(const Operand& operand);
  void write(const Operand& operand, Value* value, bool is_signed);

  Registers& registers_;
  const Instruction& instruction_;
  Value* guard_;
  std::vector<std::string> modifiers_;
  std::set<size_t> used_;
  bool wrote_second_ = false;
};

using Translation = void (*)(Operation&);
using Table = std::map<std::string, Translation>;

// By opcode. These have no effect but on registers, and cannot fault.
const Table& integer_instructions();
const Table& bit_instructions();
const Table& float_instructions();  // tried first, for a float type
const Table& comparing_instructions();
const Table& moving_instructions();
// These may.
const Table& dividing_instructions();
const Table& memory_instructions();
const Table& collective_instructions();
const Table& tensor_instructions();
const Table& pipeline_instructions();

// The parts of pipelines that share an opcode with other instructions. The modifier that names each has been taken.
void copy_in_bulk(Operation& op);
void fence_proxy(Operation& op);
void cluster_barrier(Operation& op);
void map_to_rank(Operation& op);
void warpgroup_operation(Operation& op);

}  // namespace kv::importer::ptx
