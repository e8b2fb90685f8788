// Clang's unoptimised module does not say where a function is declared, so the libraries' headers are searched.
#include "importer/host/linkage.hpp"

#include <dlfcn.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MemoryBuffer.h>

#include <filesystem>
#include <map>

namespace kv::importer::host {
namespace {

// Each starts the names of a library's functions, and those of its headers.
constexpr std::array kLibraries{"cuda", "cublas", "cudnn", "curand", "nccl", "omp"};

std::string headers_of(llvm::StringRef library, const std::vector<std::string>& folders) {
  std::string text;
  for (const std::string& folder : folders) {
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
      if (entry.path().extension() != ".h" || !entry.path().filename().string().starts_with(library)) continue;
      if (const auto file = llvm::MemoryBuffer::getFile(entry.path().string())) text += (*file)->getBuffer();
    }
  }
  return text;
}

bool has_word(llvm::StringRef text, llvm::StringRef word) {
  const auto is_letter = [&](size_t at) { return at < text.size() && (llvm::isAlnum(text[at]) || text[at] == '_'); };
  for (size_t at = text.find(word); at != llvm::StringRef::npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

}  // namespace

bool calls_other_files(const llvm::Module& module, const std::vector<std::string>& library_folders) {
  std::map<llvm::StringRef, std::string> headers;
  return llvm::any_of(module, [&](const llvm::Function& function) {
    llvm::StringRef name = function.getName();
    if (!function.isDeclaration() || function.isIntrinsic() || name.starts_with("__") || name == "atexit" ||
        dlsym(RTLD_DEFAULT, name.str().c_str()) != nullptr) {
      return false;
    }
    if (!name.consume_back("_ptsz")) name.consume_back("_ptds");  // macros add these
    return llvm::none_of(kLibraries, [&](llvm::StringRef library) {
      if (!name.starts_with(library)) return false;
      const auto [entry, is_new] = headers.try_emplace(library);
      if (is_new) entry->second = headers_of(library, library_folders);
      return has_word(entry->second, name);
    });
  });
}

}  // namespace kv::importer::host
