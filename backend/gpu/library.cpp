#include "backend/gpu/library.hpp"

#include <dlfcn.h>
#include <link.h>

namespace kv::gpu {

Library::Library(const std::string& what, const std::vector<std::string>& candidates) : what_(what) {
  std::string first_error;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (first_error.empty()) first_error = dlerror();
  }
  throw Unavailable(what + " was not found (" + first_error + ")");
}

void* Library::address(const char* function) const {
  void* found = dlsym(handle_, function);
  if (found == nullptr) throw Unavailable(what_ + " is too old: it has no " + function);
  return found;
}

std::filesystem::path Library::path() const {
  const link_map* loaded = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, &loaded);
  return loaded->l_name;
}

}  // namespace kv::gpu
