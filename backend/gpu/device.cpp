#include "backend/gpu/device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "backend/cuda/kernel.hpp"
#include "backend/cuda/limits.hpp"
#include "backend/cuda/parameters.hpp"
#include "backend/cuda/tensor_maps.hpp"
#include "checker/ir/query.hpp"

namespace kv::gpu {
namespace {

// From cuda.h, which need not be installed. Tests check them against it where it is.
constexpr int kComputeCapabilityMajor = 75;
constexpr int kComputeCapabilityMinor = 76;
constexpr int kMaxSharedPerBlockOptIn = 97;
constexpr int kMaxDynamicSharedBytes = 8;
constexpr int kOutOfMemory = 2;
using DevicePointer = unsigned long long;
void* const kDefaultStream = nullptr;

struct alignas(cuda::kTensorMapBytes) EncodedMap {
  std::array<std::byte, cuda::kTensorMapBytes> opaque{};
};

static_assert(std::endian::native == std::endian::little, "a narrow argument is read from the start of a uint64_t");

}  // namespace

// One kernel with its buffers on the device. It releases them however it ends.
class Device::Session {
 public:
  Session(const Device& device, const checker::Accepted& accepted, const Launch& launch)
      : device_(device), kernel_(accepted.kernel()), launch_(launch), shared_(cuda::dynamic_shared_bytes(kernel_)) {
    if (const ir::Symbol* slot = ir::dynamic_slot(kernel_)) shared_ += launch.dynamic_extent * ir::row_bytes(*slot);
    load(accepted);
    for (const ir::SymbolId id : cuda::launcher_parameters(kernel_)) {
      const bool is_buffer = kernel_.symbols[id].space == ir::Space::Buffer;
      values_.push_back(is_buffer ? allocate(id) : launch.arguments.at(id));
    }
    for (const cuda::Derived& derived : cuda::derived_parameters(kernel_)) {
      if (ir::is_dynamic(kernel_.symbols[derived.buffer])) {
        values_.push_back(launch.dynamic_extent);
        continue;
      }
      const Launch::Buffer& buffer = launch.buffers.at(derived.buffer);
      const bool is_extent = derived.kind == cuda::Derived::Kind::Extent;
      values_.push_back((is_extent ? buffer.extents : buffer.strides).at(derived.dimension));
    }
    for (const ir::TensorMap& map : ir::tensor_maps(kernel_)) encode(map, maps_.emplace_back());
  }

  void upload(bool only_written) const {
    for (const auto& [id, pointer] : memory_) {
      const ir::Symbol& symbol = kernel_.symbols[id];
      // The gaps of a strided `out` view must survive the copy back.
      const bool matters = symbol.direction != ir::Direction::Out || !symbol.strides.empty();
      if (!matters || (only_written && symbol.direction != ir::Direction::InOut)) continue;
      const std::span<const uint8_t> bytes = launch_.buffers.at(id).bytes;
      device_.call("cuMemcpyHtoD_v2", pointer, static_cast<const void*>(bytes.data()), bytes.size());
    }
  }

  void launch() {
    std::vector<void*> arguments;
    arguments.reserve(values_.size() + maps_.size());
    for (uint64_t& value : values_) arguments.push_back(&value);
    for (EncodedMap& map : maps_) arguments.push_back(&map);
    const auto grid = [&](size_t axis) { return static_cast<unsigned>(launch_.grid.at(axis)); };
    const auto block = [&](size_t axis) { return static_cast<unsigned>(launch_.block.at(axis)); };
    if (ir::is_cooperative(kernel_)) {
      return device_.call("cuLaunchCooperativeKernel", function_, grid(0), grid(1), grid(2), block(0), block(1),
                          block(2), static_cast<unsigned>(shared_), kDefaultStream, arguments.data());
    }
    // The shape of a cluster is compiled into the function.
    device_.call("cuLaunchKernel", function_, grid(0), grid(1), grid(2), block(0), block(1), block(2),
                 static_cast<unsigned>(shared_), kDefaultStream, arguments.data(), static_cast<void**>(nullptr));
  }

  void download() const {
    for (const auto& [id, pointer] : memory_) {
      if (kernel_.symbols[id].direction == ir::Direction::In) continue;
      const std::span<uint8_t> bytes = launch_.buffers.at(id).bytes;
      device_.call("cuMemcpyDtoH_v2", static_cast<void*>(bytes.data()), pointer, bytes.size());
    }
  }

  void* event() {
    void* created = nullptr;
    device_.call("cuEventCreate", &created, 0U);
    release_later("cuEventDestroy_v2", created);
    return created;
  }

 private:
  template <typename Handle>
  void release_later(const char* function, Handle handle) {
    owned_.emplace_back(nullptr,
                        [&driver = device_.driver_, function, handle](void*) { driver.call(function, handle); });
  }

  // An older device runs the kernel if it has all the instructions that the kernel uses.
  std::string compiled(const checker::Accepted& accepted) const try {
    return device_.nvrtc_.value().image(accepted, device_.version());
  } catch (const cuda::OverLimit& limit) {
    throw Unavailable(limit.what());
  } catch (const Failure&) {
    device_.require(kernel_.target);
    throw;
  }

  void load(const checker::Accepted& accepted) {
    if (const int limit = device_.attribute(kMaxSharedPerBlockOptIn); shared_ > limit) {
      throw Unavailable(
          fmt::format("the kernel needs {} bytes of shared memory, and the {} has {}", shared_, device_.name(), limit));
    }
    const std::string image = compiled(accepted);
    void* module = nullptr;
    device_.call("cuModuleLoadData", &module, static_cast<const void*>(image.c_str()));
    release_later("cuModuleUnload", module);
    const std::string entry = cuda::entry_symbol(cuda::launcher_symbol(kernel_.name, {}));
    device_.call("cuModuleGetFunction", &function_, module, entry.c_str());
    if (shared_ > 0) device_.call("cuFuncSetAttribute", function_, kMaxDynamicSharedBytes, static_cast<int>(shared_));
  }

  void encode(const ir::TensorMap& map, EncodedMap& encoded) const {
    const ir::Symbol& symbol = kernel_.symbols[map.buffer];
    const Launch::Buffer& buffer = launch_.buffers.at(map.buffer);
    if (std::ranges::max(buffer.extents) > cuda::kMaxMapExtent)
      throw Unavailable(fmt::format("an extent of `{}` is above 2^31 - 2^18, which is too large for TMA", symbol.name));
    const std::vector<uint64_t> extents(buffer.extents.rbegin(), buffer.extents.rend());
    const std::vector<uint32_t> box(map.box.rbegin(), map.box.rend()), steps(box.size(), 1);
    std::vector<uint64_t> strides(buffer.strides.rbegin(), buffer.strides.rend());
    for (uint64_t& stride : strides) stride *= ir::bytes(symbol.type);
    constexpr int kNotInterleaved = 0, kFillWithZeros = 0;
    device_.call("cuTensorMapEncodeTiled", &encoded, cuda::map_data_type(ir::bytes(symbol.type)),
                 static_cast<uint32_t>(box.size()), memory_.at(map.buffer), extents.data(), strides.data() + 1,
                 box.data(), steps.data(), kNotInterleaved, cuda::map_swizzle(map.swizzle), cuda::kMapPromotion,
                 kFillWithZeros);
  }

  // Allocations are apart and aligned to 256 bytes, which meets the rest of the contract.
  DevicePointer allocate(ir::SymbolId id) {
    const size_t size = launch_.buffers.at(id).bytes.size();
    if (size == 0) return 0;
    DevicePointer pointer = 0;
    const int status = device_.driver_.call("cuMemAlloc_v2", &pointer, size);
    if (status == kOutOfMemory) {
      throw OutOfMemory(fmt::format("the {} is out of memory: it cannot hold the {} bytes of `{}`", device_.name(),
                                    size, kernel_.symbols[id].name));
    }
    if (status != 0) throw Failure(device_.failure("cuMemAlloc_v2", status));
    release_later("cuMemFree_v2", pointer);
    return memory_[id] = pointer;
  }

  const Device& device_;
  const ir::Kernel& kernel_;
  const Launch& launch_;
  int64_t shared_;
  void* function_ = nullptr;
  std::map<ir::SymbolId, DevicePointer> memory_;
  std::vector<uint64_t> values_;
  std::vector<EncodedMap> maps_;
  std::vector<std::shared_ptr<void>> owned_;
};

Device::Device(const std::string& driver) : driver_("the NVIDIA driver", {driver}) {
  if (const int status = driver_.call("cuInit", 0U); status != 0) throw Unavailable(failure("cuInit", status));
  int count = 0;
  call("cuDeviceGetCount", &count);
  if (count == 0) throw Unavailable("the NVIDIA driver sees no GPU");
  nvrtc_.emplace();
  call("cuDeviceGet", &device_, 0);
  std::array<char, 256> name{};
  call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device_);
  name_ = name.data();
  version_ = 10 * attribute(kComputeCapabilityMajor) + attribute(kComputeCapabilityMinor);
  void* context = nullptr;
  call("cuDevicePrimaryCtxRetain", &context, device_);
  if (const int status = driver_.call("cuCtxSetCurrent", context); status != 0) {
    driver_.call("cuDevicePrimaryCtxRelease_v2", device_);
    throw Failure(failure("cuCtxSetCurrent", status));
  }
}

Device::~Device() { driver_.call("cuDevicePrimaryCtxRelease_v2", device_); }

std::string Device::failure(const char* function, int status) const {
  const char* text = nullptr;
  driver_.call("cuGetErrorString", status, &text);
  return fmt::format("{} failed: {} (CUDA error {})", function, text == nullptr ? "unknown error" : text, status);
}

int Device::attribute(int which) const {
  int value = 0;
  call("cuDeviceGetAttribute", &value, which, device_);
  return value;
}

void Device::require(const ir::Target& target) const {
  if (target.has_warpgroups && version_ > target.version)
    throw Unavailable(fmt::format("the {} is sm_{}, and code for {} runs on sm_{} alone", name_, version_, target.name,
                                  target.version));
  if (version_ >= target.version) return;
  throw Unavailable(fmt::format("the {} is sm_{}, which is older than --arch {}", name_, version_, target.name));
}

void Device::run(const checker::Accepted& accepted, const Launch& launch) const {
  if (std::ranges::count(launch.grid, 0) > 0) return;
  Session session(*this, accepted, launch);
  session.upload(false);
  session.launch();
  call("cuCtxSynchronize");
  session.download();
}

std::vector<double> Device::time(const checker::Accepted& accepted, const Launch& launch, int repeats) const {
  std::vector<double> times(repeats);
  if (std::ranges::count(launch.grid, 0) > 0) return times;
  Session session(*this, accepted, launch);
  void* const start = session.event();
  void* const stop = session.event();
  session.upload(false);
  session.launch();
  for (double& time : times) {
    session.upload(true);  // a launch may leave contents that the contract does not admit
    call("cuEventRecord", start, kDefaultStream);
    session.launch();
    call("cuEventRecord", stop, kDefaultStream);
    call("cuEventSynchronize", stop);
    float milliseconds = 0;
    call("cuEventElapsedTime", &milliseconds, start, stop);
    time = milliseconds;
  }
  return times;
}

}  // namespace kv::gpu
