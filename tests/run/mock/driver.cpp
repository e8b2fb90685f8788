// Stands in for NVIDIA's driver. Each call appends a line to the file $MOCK_LOG, and the call named by $MOCK_FAIL
// fails. $MOCK_DEVICES, $MOCK_VERSION and $MOCK_ARGUMENTS (their sizes, a digit each) describe the rest.
// A launch adds 1 to every byte of device memory.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr int kOutOfMemory = 2;
constexpr int kInvalidValue = 1;
constexpr unsigned long long kAllocationStep = 1000;

std::map<unsigned long long, std::vector<unsigned char>> memory;
char handle;

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

template <typename... Details>
int record(const char* function, const Details&... details) {
  std::ofstream log(setting("MOCK_LOG", "/dev/null"), std::ios::app);
  log << function;
  ((log << ' ' << details), ...);
  log << '\n';
  return setting("MOCK_FAIL", "") == function ? kOutOfMemory : 0;
}

int give_handle(void** result, int status) {
  *result = &handle;
  return status;
}

constexpr int kMajor = 75, kMinor = 76, kSharedOptIn = 97, kDynamicShared = 8;

}  // namespace

#if __has_include(<cuda.h>)
#include <cuda.h>
static_assert(kMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(kMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(kSharedOptIn == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
static_assert(kDynamicShared == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(CU_TENSOR_MAP_DATA_TYPE_UINT8 == 0 && CU_TENSOR_MAP_DATA_TYPE_UINT16 == 1 &&
              CU_TENSOR_MAP_DATA_TYPE_UINT32 == 2 && CU_TENSOR_MAP_DATA_TYPE_UINT64 == 4);
static_assert(CU_TENSOR_MAP_SWIZZLE_32B == 1 && CU_TENSOR_MAP_SWIZZLE_64B == 2 && CU_TENSOR_MAP_SWIZZLE_128B == 3);
static_assert(CU_TENSOR_MAP_L2_PROMOTION_L2_128B == 2 && sizeof(CUtensorMap) == 128);
#endif

// Under names of their own, which cuda.h neither declares nor redefines.
#define DRIVER_CALL(name, ...)                 \
  int mock_##name(__VA_ARGS__) __asm__(#name); \
  int mock_##name(__VA_ARGS__)

DRIVER_CALL(cuInit, unsigned flags) { return record("cuInit", flags); }

// NVRTC asks a driver that it finds for its cache.
DRIVER_CALL(cuGetExportTable, const void** /*table*/, const void* /*id*/) { return kInvalidValue; }

DRIVER_CALL(cuGetErrorString, int status, const char** text) {
  *text = status == kOutOfMemory ? "out of memory" : "invalid argument";
  return 0;
}

DRIVER_CALL(cuDeviceGetCount, int* count) {
  *count = std::stoi(setting("MOCK_DEVICES", "1"));
  return record("cuDeviceGetCount");
}

DRIVER_CALL(cuDeviceGet, int* device, int ordinal) {
  *device = 7;
  return record("cuDeviceGet", ordinal);
}

DRIVER_CALL(cuDeviceGetName, char* name, int length, int /*device*/) {
  std::strncpy(name, "Mock GPU", length);
  return 0;
}

DRIVER_CALL(cuDeviceGetAttribute, int* value, int attribute, int /*device*/) {
  const int version = std::stoi(setting("MOCK_VERSION", "90"));
  *value = attribute == kMajor ? version / 10 : attribute == kMinor ? version % 10 : 101376;
  return attribute == kMajor || attribute == kMinor || attribute == kSharedOptIn ? 0 : kInvalidValue;
}

DRIVER_CALL(cuDevicePrimaryCtxRetain, void** context, int device) {
  return give_handle(context, record("cuDevicePrimaryCtxRetain", device));
}
DRIVER_CALL(cuDevicePrimaryCtxRelease_v2, int device) { return record("cuDevicePrimaryCtxRelease", device); }
DRIVER_CALL(cuCtxSetCurrent, void* /*context*/) { return record("cuCtxSetCurrent"); }
DRIVER_CALL(cuCtxSynchronize, void) { return record("cuCtxSynchronize"); }

DRIVER_CALL(cuModuleLoadData, void** module, const char* image) {
  const bool cubin = std::strncmp(image, "\177ELF", 4) == 0;
  return give_handle(module, record("cuModuleLoadData", cubin ? "cubin" : std::strstr(image, ".entry") ? "ptx" : "?"));
}
DRIVER_CALL(cuModuleUnload, void* /*module*/) { return record("cuModuleUnload"); }
DRIVER_CALL(cuModuleGetFunction, void** function, void* /*module*/, const char* name) {
  return give_handle(function, record("cuModuleGetFunction", name));
}
DRIVER_CALL(cuFuncSetAttribute, void* /*function*/, int attribute, int value) {
  return attribute == kDynamicShared ? record("cuFuncSetAttribute", value) : kInvalidValue;
}

DRIVER_CALL(cuMemAlloc_v2, unsigned long long* pointer, size_t bytes) {
  if (const int status = record("cuMemAlloc", bytes); status != 0) return status;
  *pointer = kAllocationStep * (memory.size() + 1);
  memory[*pointer].resize(bytes);
  return bytes == 0 ? kInvalidValue : 0;
}
DRIVER_CALL(cuMemFree_v2, unsigned long long pointer) {
  memory.erase(pointer);
  return record("cuMemFree", pointer);
}
DRIVER_CALL(cuMemcpyHtoD_v2, unsigned long long to, const void* from, size_t bytes) {
  if (memory[to].size() != bytes) return kInvalidValue;
  std::memcpy(memory[to].data(), from, bytes);
  return record("cuMemcpyHtoD", to);
}
DRIVER_CALL(cuMemcpyDtoH_v2, void* to, unsigned long long from, size_t bytes) {
  if (memory[from].size() != bytes) return kInvalidValue;
  std::memcpy(to, memory[from].data(), bytes);
  return record("cuMemcpyDtoH", from);
}

// The first 8 bytes of a map are then its base.
DRIVER_CALL(cuTensorMapEncodeTiled, void* map, int type, uint32_t rank, unsigned long long base,
            const uint64_t* extents, const uint64_t* strides, const uint32_t* box, const uint32_t* steps,
            int interleave, int swizzle, int promotion, int fill) {
  if (reinterpret_cast<uintptr_t>(map) % 64 != 0 || interleave != 0 || fill != 0) return kInvalidValue;
  const auto list = [](const auto* numbers, uint32_t count) {
    std::string text;
    for (uint32_t i = 0; i < count; ++i) text += (i > 0 ? "," : "") + std::to_string(numbers[i]);
    return text;
  };
  std::memcpy(map, &base, sizeof(base));
  return record("cuTensorMapEncodeTiled", base, "type", type, "extents", list(extents, rank), "strides",
                list(strides, rank - 1), "box", list(box, rank), "steps", list(steps, rank), "swizzle", swizzle,
                "promotion", promotion);
}

DRIVER_CALL(cuLaunchKernel, void* /*function*/, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
            unsigned block_y, unsigned block_z, unsigned shared, void* /*stream*/, void** arguments, void** /*extra*/) {
  std::string values = "arguments";
  for (const char size : setting("MOCK_ARGUMENTS", "")) {
    uint64_t value = 0;
    std::memcpy(&value, *arguments++, size - '0');
    values += " " + std::to_string(value);
  }
  for (auto& [pointer, bytes] : memory) {
    for (unsigned char& byte : bytes) ++byte;
  }
  return record("cuLaunchKernel", "grid", grid_x, grid_y, grid_z, "block", block_x, block_y, block_z, "shared", shared,
                values);
}

DRIVER_CALL(cuLaunchCooperativeKernel, void* /*function*/, unsigned grid_x, unsigned grid_y, unsigned grid_z,
            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, void* /*stream*/,
            void** /*arguments*/) {
  return record("cuLaunchCooperativeKernel", "grid", grid_x, grid_y, grid_z, "block", block_x, block_y, block_z,
                "shared", shared);
}

DRIVER_CALL(cuEventCreate, void** event, unsigned /*flags*/) { return give_handle(event, record("cuEventCreate")); }
DRIVER_CALL(cuEventDestroy_v2, void* /*event*/) { return record("cuEventDestroy"); }
DRIVER_CALL(cuEventRecord, void* /*event*/, void* /*stream*/) { return record("cuEventRecord"); }
DRIVER_CALL(cuEventSynchronize, void* /*event*/) { return record("cuEventSynchronize"); }
DRIVER_CALL(cuEventElapsedTime, float* milliseconds, void* /*start*/, void* /*stop*/) {
  *milliseconds = 1.5F;
  return 0;
}
