// Runs and times accepted kernels on a GPU, through the driver API.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/gpu/nvrtc.hpp"

namespace kv::gpu {

// A launch that the kernel's contract admits, with the contract's own values for it. Seeing to that is the caller's
// duty: run::gpu_launch() does.
struct Launch {
  struct Buffer {
    std::span<uint8_t> bytes;  // in host memory, from the base to the end of the last element
    std::vector<int64_t> extents, strides;
  };
  std::map<ir::SymbolId, uint64_t> arguments;  // sizes and scalars; the low bytes hold the value
  std::map<ir::SymbolId, Buffer> buffers;
  std::array<int64_t, 3> grid{}, block{};
  int64_t dynamic_extent = 0;  // the first extent of the slot that is sized at launch
};

// The first visible GPU. Its methods are for the thread that made it, and throw Failure, or Unavailable if it
// cannot run the kernel.
class Device {
 public:
  // Throws Unavailable if there is no driver, no GPU or no NVRTC.
  explicit Device(const std::string& driver = "libcuda.so.1");
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const std::string& name() const { return name_; }  // "NVIDIA H100 80GB HBM3"
  int version() const { return version_; }           // 90 for sm_90

  // Throws Unavailable if the device is older, or the target is for one version and the device has another.
  void require(const ir::Target& target) const;

  // Leaves the results in the host memory of the written buffers.
  void run(const checker::Accepted& accepted, const Launch& launch) const;

  // The milliseconds that each of `repeats` launches takes on the GPU, after one to warm up. Each starts from the
  // given contents, and results are dropped.
  std::vector<double> time(const checker::Accepted& accepted, const Launch& launch, int repeats) const;

 private:
  class Session;

  template <typename... Arguments>
  void call(const char* function, Arguments... arguments) const {
    if (const int status = driver_.call(function, arguments...); status != 0) throw Failure(failure(function, status));
  }
  std::string failure(const char* function, int status) const;
  int attribute(int which) const;

  Library driver_;
  std::optional<Nvrtc> nvrtc_;
  int device_ = 0, version_ = 0;
  std::string name_;
};

}  // namespace kv::gpu
