// Reads the launches that the host code makes.
#pragma once

#include <climits>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "importer/support/map_source.hpp"
#include "importer/support/places.hpp"
#include "importer/support/stores.hpp"
#include "language/lifted/lifted.hpp"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace kv::importer {

struct HostUses {
  std::vector<lifted::Launch> launches;
  std::vector<Label> unread;           // as lifted::Kernel::unread_launches
  std::set<std::string> terms;         // what `launch` and `bounds` take for granted
  bool may_run_beside_others = false;  // the file has streams or graphs of its own
  std::map<std::string, std::set<ir::Span>>
      passed_variables;  // by mangled name, the launches that may pass its address
  static constexpr lifted::ArgumentPosition kAnyVariable{INT_MAX};  // stands for those that it uses by name
  // The pointer arguments that the kernel may also reach by another route, each with a launch where that is so.
  std::map<lifted::ArgumentPosition, ir::Span> kept_in_memory, behind_handles;
};

// Adds to `unread` the launches that may pass the address of a variable which `kernel`, on the device, also names.
void add_passed_variables(HostUses& uses, llvm::Function& kernel);

// Throws Unsupported if the lifted kernel takes such a route, and it or the argument is written.
void refuse_other_routes(const HostUses& uses, const lifted::Kernel& kernel);

// What the host's side needs to know of the kernels. With no module, they are taken to store no address.
struct DeviceSide {
  llvm::Module* module = nullptr;
  std::function<Stores(llvm::Function&)> stores;
  std::function<std::vector<MapSource>(llvm::Function&)> tensor_maps;
};

// By the kernel's mangled name on the device. `host` is Clang's unoptimised module, and may be changed.
std::map<std::string, HostUses> find_launches(llvm::Module& host, Places& places, const DeviceSide& device = {});

}  // namespace kv::importer
