// The registers of one `asm` statement, and PTX's special registers.
#pragma once

#include <map>
#include <string>

#include "importer/ptx/builder.hpp"

namespace kv::importer::ptx {

class Registers {
 public:
  explicit Registers(Builder& builder) : b_(builder) {}

  // With no first value it holds unknown bits.
  void declare(const std::string& name, llvm::Type* type, Value* first = nullptr);
  void declare_input(const std::string& name, Value* value) { all_[name].known = value; }

  Value* read(const std::string& name);
  llvm::Type* type_of_target(const std::string& name);
  void write(const std::string& name, Value* value);

 private:
  struct Register {
    llvm::AllocaInst* cell = nullptr;   // none for an input
    Value* known = nullptr;             // so that constants reach the instructions that need them
    llvm::BasicBlock* block = nullptr;  // in which it is known
  };
  Value* special(const std::string& name);

  Builder& b_;
  std::map<std::string, Register> all_;
};

}  // namespace kv::importer::ptx
