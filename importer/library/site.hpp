// One call while it is rewritten. Each part of the library gives the call's results, which are the members of a struct
// or else at most one value, or nothing if the callee is not its own. Any may throw ptx::Refusal.
#pragma once

#include <llvm/Support/Regex.h>

#include <optional>
#include <string>

#include "importer/ptx/translate.hpp"

namespace kv::importer::library {

using ptx::Builder;
using ptx::number;
using ptx::real;
using ptx::Refusal;
using ptx::Value;
using ptx::Values;
using ptx::width_of;
using Results = std::optional<Values>;

struct Site {
  Builder& b;
  llvm::CallInst& call;
  Values args;

  std::vector<llvm::Type*> result_types() const;
  // In the text, `$0` and on are the results and then the arguments, and `*` lists the arguments. `<out>` and `<in>`
  // are the types of the result and of the first argument: a float's name, or an integer's width.
  Values run(std::string text) const;
};

// Callees that are PTX under another name.
class Spellings {
 public:
  // A pattern for the whole name, and a text for Site::run() that may use the pattern's groups.
  Spellings(std::initializer_list<std::pair<const char*, const char*>> rules);
  Results run(const Site& site, llvm::StringRef name) const;

 private:
  std::vector<std::pair<llvm::Regex, const char*>> rules_;
};

std::string name_in_source(const llvm::Function& function);

Values lower_assembly(const Site& site);
Results lower_nvvm(const Site& site, llvm::StringRef name);       // after "llvm.nvvm."
Results lower_intrinsic(const Site& site, llvm::StringRef name);  // after "llvm."
Results lower_libdevice(const Site& site, llvm::StringRef name);  // after "__nv_"
Results lower_maths(const Site& site, llvm::StringRef name);      // by C's name for the function on doubles
Results lower_runtime(const Site& site, const llvm::Function& callee);

}  // namespace kv::importer::library
