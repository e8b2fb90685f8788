// Lowers a function that is written in LLVM's text, and runs the result by LLVM's own constant folding.
#pragma once

#include <llvm/IR/Module.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "importer/support/primitives.hpp"

namespace kv::test {

using Bits = std::vector<uint64_t>;

class Lowered {
 public:
  // `module` defines @f.
  explicit Lowered(const std::string& module);

  // One `asm` statement, with a constraint letter for each output and input. `p` is an `l` that holds a pointer.
  static Lowered assembly(const std::string& text, const std::string& outputs, const std::string& inputs);
  // One call. The types are LLVM's, and a constant may follow each: "i1 true".
  static Lowered call(const std::string& result, const std::string& callee, const std::vector<std::string>& operands);

  std::string refusal() const;  // the first, or ""
  std::vector<const llvm::CallInst*> calls(importer::Primitive primitive) const;
  // The primitives with effects and the accesses, a line each, as LLVM prints them without the values' names.
  std::string effects() const;
  size_t size() const { return function_->getInstructionCount(); }

  // The bits of the results. It fails the test on whatever the lifter takes for a fault.
  Bits run(const Bits& arguments) { return run_warp({arguments}).at(0); }
  // A lane for each list of arguments. The lanes must agree at every branch.
  std::vector<Bits> run_warp(const std::vector<Bits>& arguments);

  std::map<uint64_t, uint64_t> memory;  // each value at the address of its first byte

 private:
  std::unique_ptr<llvm::LLVMContext> context_;
  std::unique_ptr<llvm::Module> module_;
  llvm::Function* function_ = nullptr;
};

uint64_t f32(float value);
uint64_t f64(double value);
uint64_t f16(double value);

}  // namespace kv::test
