// The launches of a file, from Clang's own modules.
#pragma once

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include "importer/compile/compiler.hpp"
#include "importer/host/launches.hpp"
#include "support/catch.hpp"
#include "support/tools.hpp"

namespace kv::test {

using UsesByName = std::map<std::string, importer::HostUses>;

inline std::optional<importer::Toolchain> find_toolchain() {
  try {
    return importer::Toolchain();
  } catch (const InputError& missing) {
    skip(missing.message);
    return {};
  }
}

// By each kernel's name without scope or template arguments. Checks that the device has a kernel of the mangled name.
inline UsesByName launches_in(const std::string& path, const importer::Toolchain& toolchain) {
  const lifted::Request request{.path = path, .target = *ir::find_target("sm_80")};
  importer::Places places(path, toolchain.library_folders({}));
  const importer::Bitcode bitcode = importer::Compiler(request, toolchain, places).compile(true);
  llvm::LLVMContext context;
  const auto host = llvm::cantFail(llvm::parseBitcodeFile({bitcode.host, "host"}, context));
  const auto device = llvm::cantFail(llvm::parseBitcodeFile({bitcode.device, "device"}, context));
  UsesByName found;
  for (auto& [mangled, uses] : importer::find_launches(*host, places)) {
    CAPTURE(mangled);
    CHECK(device->getFunction(mangled) != nullptr);
    llvm::ItaniumPartialDemangler demangler;
    const bool is_plain = demangler.partialDemangle(mangled.c_str());
    const std::unique_ptr<char, decltype(&std::free)> name(
        is_plain ? nullptr : demangler.getFunctionBaseName(nullptr, nullptr), std::free);
    found[name ? name.get() : mangled] = std::move(uses);
  }
  return found;
}

}  // namespace kv::test
