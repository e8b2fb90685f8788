// Where the parts of LLVM's types lie.
#pragma once

#include <llvm/IR/DataLayout.h>
#include <llvm/IR/Operator.h>

#include <string>
#include <vector>
#include "importer/support/llvm_ir.hpp"

namespace kv::importer {

struct Leaf {
  int64_t byte = 0;
  llvm::Type* type = nullptr;  // a number or a pointer
};
// In memory, in order.
std::vector<Leaf> leaves_of(llvm::Type* type, const llvm::DataLayout& layout);

// A value is the bytes of its leaves in a row, with no padding. A pointer has 8, and an i1 has one.
int64_t value_bytes(const llvm::Type* type);
int64_t value_offset(const llvm::Type* aggregate, llvm::ArrayRef<unsigned> indices);

// The array that a pointer from this step may not leave: a member, or one that decays. Null for other steps.
llvm::ArrayType* bounding_array(const llvm::GEPOperator& step);

// Without the number that LLVM appends to tell values apart.
std::string source_name(const llvm::Value& value);

}  // namespace kv::importer
