// Brings a kernel into the form that the lifter reads. LLVM's own passes would delete faults as undefined behaviour, so
// each step here is written to keep every access to memory and every operation that can fault.
#pragma once

#include <llvm/IR/Function.h>
#include <llvm/IR/Instructions.h>

#include <map>
#include <vector>

#include "importer/prepare/alignments.hpp"
#include "importer/prepare/source_types.hpp"
#include "importer/support/map_source.hpp"
#include "importer/support/places.hpp"
#include "language/lifted/lifted.hpp"

namespace kv::importer {

// A number or pointer that the kernel is given.
struct Argument {
  Variable variable;
  lifted::ArgumentPosition position;
  llvm::Type* type = nullptr;
};

// A copy of the kernel with its calls inlined, and with no alloca but for what is indexed at run time or has its
// address kept. It calls only primitives, branches only two ways, and has its blocks in the order of the source.
class Prepared {
 public:
  // `alignments` is null unless they are checked. Throws Unsupported.
  Prepared(llvm::Function& kernel, const Alignments* alignments, Places& places);

  llvm::Function& function() const { return *function_; }
  const std::vector<Argument>& arguments() const { return arguments_; }
  const std::vector<Variable>& locals() const { return locals_; }
  const llvm::Function& kernel() const { return kernel_; }
  // A TensorCopy has an index into these in the place of its map.
  const std::vector<MapSource>& tensor_maps() const { return tensor_maps_; }
  bool is_pipelined() const { return is_pipelined_; }

 private:
  struct Erase {
    void operator()(llvm::Function* copy) const { copy->eraseFromParent(); }
  };

  llvm::Function* flattened(llvm::Function& original);
  void settle(llvm::Function& copy);
  void simplify(llvm::Function& copy, bool marks_members = false);
  bool inline_calls(llvm::Function& copy);
  void read_arguments(const llvm::Function& kernel);
  // pipelines.cpp
  void resolve_pipelines();
  std::optional<MapSource> source_of_map(llvm::Value* address);

  const llvm::Function& kernel_;
  Places& places_;
  const Alignments* alignments_;
  std::vector<std::unique_ptr<llvm::Function, Erase>> owned_;
  std::map<const llvm::Function*, llvm::Function*> copies_;  // null while it is being made
  llvm::Function* function_ = nullptr;
  std::vector<Argument> arguments_;
  std::vector<Variable> locals_ = {{"asm_output"}};  // see kAssemblyOutput
  std::map<size_t, int> parameters_;                 // by local: the parameter that it is
  std::vector<MapSource> tensor_maps_;
  bool may_have_products_, is_pipelined_ = false;
};

// None if the kernel cannot be prepared.
std::vector<MapSource> tensor_maps_of(llvm::Function& kernel, Places& places);

}  // namespace kv::importer
