#include "importer/cli/declared.hpp"

#include <fmt/format.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "importer/instances/names.hpp"
#include "importer/support/symbols.hpp"

namespace kv::importer {
namespace {

std::string written_name(const llvm::Function& stub) {
  const std::string whole = llvm::demangle(stub.getName());
  return llvm::StringRef(whole)
      .split(kStubPrefix)
      .second.take_until([](char letter) { return letter == '<' || letter == '('; })
      .str();
}

}  // namespace

std::vector<lifted::Kernel> declared_kernels(const llvm::Module& host, const lifted::Request& request, Places& places) {
  std::vector<lifted::Kernel> kernels;
  std::set<const llvm::Function*> seen;
  for (const llvm::Function& function : host) {
    for (const llvm::Instruction& user : llvm::instructions(function)) {
      for (const llvm::Value* operand : user.operand_values()) {
        const auto* stub = llvm::dyn_cast<llvm::Function>(operand);
        if (stub == nullptr || !stub->isDeclaration() || !is_stub(*stub)) continue;
        const ir::Span span = places.span(user.getDebugLoc().get());
        const std::string name = written_name(*stub);
        if (span.line == 0 || request.kernel.value_or(name) != name || !seen.insert(stub).second) continue;
        lifted::Kernel& declared = kernels.emplace_back();
        declared.kernel = {.name = name,
                           .settings = {{"declared", std::to_string(seen.size())}},
                           .target = request.target,
                           .span = span};
        declared.first_line = span.line;
        declared.obstacle = {.kind = Diagnostic::Kind::Unknown,
                             .code = Cause::Import,
                             .message = fmt::format("`{}` is launched here, but another file defines it", name),
                             .labels = {{span, ""}},
                             .help =
                                 "a verdict covers only the launches of the kernel's own file: launch it there, or "
                                 "include its definition"};
      }
    }
  }
  return kernels;
}

}  // namespace kv::importer
