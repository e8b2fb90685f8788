#include "importer/instances/names.hpp"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Function.h>

#include "importer/support/symbols.hpp"

namespace kv::importer {
namespace {

constexpr std::string_view kAnonymous = "(anonymous namespace)::";

// Of "k<pair<int, int>, ','>".
std::vector<std::string> spelt_arguments(llvm::StringRef name) {
  const llvm::StringRef list = name.split('<').second.drop_back(name.ends_with(">") ? 1 : 0);
  std::vector<std::string> arguments;
  int depth = 0;
  for (size_t i = 0, start = 0; i <= list.size() && !list.empty(); ++i) {
    if (i == list.size() || (depth == 0 && list[i] == ',')) {
      arguments.push_back(list.slice(start, i).trim().str());
      start = i + 1;
    } else if (list[i] == '\'' && list.substr(i + 2).starts_with("'")) {
      i += 2;
    } else {
      depth += llvm::StringRef("<([{").count(list[i]) > 0 ? 1 : llvm::StringRef(">)]}").count(list[i]) > 0 ? -1 : 0;
    }
  }
  return arguments;
}

bool has_sign(const llvm::DIType* type) {
  if (const auto* alias = llvm::dyn_cast_or_null<llvm::DIDerivedType>(type)) return has_sign(alias->getBaseType());
  if (const auto* list = llvm::dyn_cast_or_null<llvm::DICompositeType>(type)) return has_sign(list->getBaseType());
  const auto* basic = llvm::dyn_cast_or_null<llvm::DIBasicType>(type);
  return basic != nullptr && basic->getSignedness() == llvm::DIBasicType::Signedness::Signed;
}

std::vector<TemplateArgument> arguments_of(const llvm::DISubprogram& function) {
  const std::vector<std::string> spelt = spelt_arguments(function.getName());
  std::vector<TemplateArgument> arguments;
  size_t next = 0;
  for (const llvm::DITemplateParameter* parameter : function.getTemplateParams()) {
    const auto* value = llvm::dyn_cast<llvm::DITemplateValueParameter>(parameter);
    const llvm::Metadata* content = value == nullptr ? nullptr : value->getValue();
    const auto* pack = llvm::dyn_cast_or_null<llvm::MDTuple>(content);
    const size_t count = std::min<size_t>(pack == nullptr ? 1 : pack->getNumOperands(), spelt.size() - next);
    const std::string source = without(llvm::join(llvm::ArrayRef(spelt).slice(next, count), ", "), kAnonymous);
    next += count;
    const auto* number = llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(content);
    const bool is_number = number != nullptr && !llvm::isa_and_nonnull<llvm::DISubroutineType>(parameter->getType());
    arguments.push_back({parameter->getName().str(),
                         is_number ? llvm::toString(number->getValue(), 10, has_sign(parameter->getType())) : source,
                         source});
  }
  return arguments;
}

}  // namespace

bool is_stub(const llvm::Function& function) { return function.getName().contains(kStubPrefix); }

KernelName name_of(const llvm::Function& function) {
  const llvm::DISubprogram& described = *function.getSubprogram();

  KernelName result{.name = without(described.getName().split('<').first.str(), kStubPrefix),
                    .arguments = arguments_of(described)};
  const Demangled parts(function.getName().str());
  if (parts.parameters.empty()) {
    result.signature = result.name;
    return result;
  }
  const std::string scope = without(parts.scope, kStubPrefix), name = without(parts.name, kStubPrefix),
                    parameters = without(parts.parameters, kStubPrefix);
  result.scope = scope.empty() ? "" : without(scope + "::", kAnonymous);
  result.signature = name + parameters;
  result.address = without(fmt::format("static_cast<void (*){}>(&{})", parameters, name), kAnonymous);
  return result;
}

}  // namespace kv::importer
