// Reads the launches that the host code makes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "importer/support/places.hpp"
#include "language/lifted/lifted.hpp"

namespace llvm {
class Module;
}

namespace kv::importer {

struct HostUses {
  std::vector<lifted::Launch> launches;
  std::vector<Label> unread;  // as lifted::Kernel::unread_launches
};

// By the kernel's mangled name on the device. `host` is Clang's unoptimised module, and may be changed.
std::map<std::string, HostUses> find_launches(llvm::Module& host, Places& places);

}  // namespace kv::importer
