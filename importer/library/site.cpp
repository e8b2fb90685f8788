#include "importer/library/site.hpp"

#include <llvm/ADT/StringExtras.h>

#include "importer/support/symbols.hpp"

namespace kv::importer::library {
namespace {

std::string ptx_name(llvm::Type* type) {
  if (type->isVectorTy()) return ptx_name(type->getScalarType()) + "x2";
  const std::string width = std::to_string(type->isPointerTy() ? 64 : type->getScalarSizeInBits());
  return type->isFloatingPointTy() ? (type->isBFloatTy() ? "bf" : "f") + width : width;
}

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  text = llvm::join(llvm::to_vector(llvm::split(text, from)), to);
}

}  // namespace

std::vector<llvm::Type*> Site::result_types() const {
  if (call.getType()->isStructTy()) return call.getType()->subtypes().vec();
  if (call.getType()->isVoidTy()) return {};
  return {call.getType()};
}

Values Site::run(std::string text) const {
  std::vector<ptx::Output> outputs;
  for (llvm::Type* type : result_types()) outputs.push_back({type->isPointerTy() ? b.getInt64Ty() : type});
  std::vector<std::string> names;
  for (size_t i = 0; i < args.size(); ++i) names.push_back("$" + std::to_string(outputs.size() + i));
  replace_all(text, "*", llvm::join(names, ", "));
  if (!outputs.empty()) replace_all(text, "<out>", ptx_name(outputs[0].type));
  if (!args.empty()) replace_all(text, "<in>", ptx_name(args[0]->getType()));
  return ptx::translate(b, text + ";", outputs, args);
}

std::string name_in_source(const llvm::Function& function) { return Demangled(function.getName().str()).name; }

Spellings::Spellings(std::initializer_list<std::pair<const char*, const char*>> rules) {
  for (const auto& [pattern, text] : rules) rules_.emplace_back(llvm::Regex("^" + std::string(pattern) + "$"), text);
}

Results Spellings::run(const Site& site, llvm::StringRef name) const {
  for (const auto& [pattern, text] : rules_) {
    if (pattern.match(name)) return site.run(pattern.sub(text, name));
  }
  return std::nullopt;
}

}  // namespace kv::importer::library
