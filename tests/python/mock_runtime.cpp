// Takes the place of the launches of CUDA's runtime, through the linker's --wrap, in code that nvcc compiled.
// Each appends a line to the file $MOCK_LOG, with as many arguments as $MOCK_ARGUMENTS has digits for their sizes.
// With $MOCK_FAIL, launches fail.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>

namespace {

constexpr int kLaunchOutOfResources = 701;

// The start of cudaLaunchConfig_t.
struct Config {
  unsigned grid[3], block[3];
  size_t shared_bytes;
  uintptr_t stream;
};

// Kernels are registered before this file's variables are made.
std::map<const void*, std::string>& kernel_names() {
  static std::map<const void*, std::string> names;
  return names;
}

}  // namespace

extern "C" void __wrap___cudaRegisterFunction(void** /*module*/, const void* kernel, char* /*entry*/,
                                              const char* name) {
  kernel_names()[kernel] = name;
}

extern "C" int __wrap_cudaGetSymbolAddress(const void** address, const void* symbol) {
  *address = symbol;
  return 0;
}

extern "C" int __wrap_cudaLaunchKernelExC(const Config* config, const void* kernel, void** arguments) {
  const char* const path = std::getenv("MOCK_LOG");
  if (path == nullptr) return 0;
  std::ofstream log(path, std::ios::app);
  log << kernel_names()[kernel] << " grid " << config->grid[0] << ' ' << config->grid[1] << " stream "
      << config->stream;
  const char* const sizes = std::getenv("MOCK_ARGUMENTS");
  for (const char size : std::string(sizes == nullptr ? "" : sizes)) {
    uint64_t value = 0;
    std::memcpy(&value, *arguments++, size - '0');
    log << ' ' << value;
  }
  log << '\n';
  return std::getenv("MOCK_FAIL") == nullptr ? 0 : kLaunchOutOfResources;
}
