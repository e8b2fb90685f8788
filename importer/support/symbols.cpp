#include "importer/support/symbols.hpp"

#include <llvm/Demangle/Demangle.h>

#include <cstdlib>
#include <memory>

namespace kv::importer {
namespace {

std::string take_text(char* allocated) {
  const std::unique_ptr<char, decltype(&std::free)> owner(allocated, &std::free);
  return allocated == nullptr ? "" : allocated;
}

}  // namespace

std::string without(std::string text, std::string_view part) {
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos;) text.erase(at, part.size());
  return text;
}

Demangled::Demangled(const std::string& symbol) : base(symbol), name(symbol) {
  llvm::ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(symbol.c_str()) || !demangler.isFunction()) return;
  scope = take_text(demangler.getFunctionDeclContextName(nullptr, nullptr));
  base = take_text(demangler.getFunctionBaseName(nullptr, nullptr));
  name = take_text(demangler.getFunctionName(nullptr, nullptr));
  parameters = take_text(demangler.getFunctionParameters(nullptr, nullptr));
}

}  // namespace kv::importer
