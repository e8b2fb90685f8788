// From PTX to plain LLVM instructions and primitives. specs/ptx.md lists what is understood.
#pragma once

#include <string_view>

#include "importer/ptx/builder.hpp"
#include "importer/ptx/syntax.hpp"

namespace kv::importer::ptx {

struct Output {
  llvm::Type* type = nullptr;    // of its register: no pointer
  Value* first = nullptr;        // what it holds at the start, if that is known
  bool may_be_an_input = false;  // the compiler may give both one register
};

// In the text, `$0` and on name the outputs and then the inputs. Returns the outputs' last values. Registers become
// allocas of the entry block. Throws Refusal, and what it has written by then is valid LLVM but means nothing.
Values translate(Builder& builder, std::string_view text, const std::vector<Output>& outputs, const Values& inputs);

}  // namespace kv::importer::ptx
