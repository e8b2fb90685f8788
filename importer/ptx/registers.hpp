// The registers of one `asm` statement, and PTX's special registers.
#pragma once

#include <map>
#include <set>
#include <string>

#include "importer/ptx/builder.hpp"

namespace kv::importer::ptx {

class Registers {
 public:
  explicit Registers(Builder& builder) : b_(builder) {}

  // With no first value it holds unknown bits.
  void declare(const std::string& name, llvm::Type* type, Value* first = nullptr);
  void declare_input(const std::string& name, Value* value) { all_[name].known = value; }

  void share_with_inputs(const std::string& output) { all_.at(output).may_be_an_input = true; }
  // Each throws Refusal if an input is read when such an output may have overwritten it.
  void end_instruction();
  void jump_back() const;

  bool has(const std::string& name) const { return all_.contains(name); }
  Value* read(const std::string& name);
  llvm::Type* type_of_target(const std::string& name);
  void write(const std::string& name, Value* value);

 private:
  struct Register {
    llvm::AllocaInst* cell = nullptr;   // none for an input
    Value* known = nullptr;             // so that constants reach the instructions that need them
    llvm::BasicBlock* block = nullptr;  // in which it is known
    bool may_be_an_input = false;
  };
  Value* special(const std::string& name);

  Builder& b_;
  std::map<std::string, Register> all_;
  // The widths of the inputs that are read, and of such outputs that are written.
  struct Widths {
    std::set<unsigned> now, earlier;
  } read_, written_;
};

}  // namespace kv::importer::ptx
