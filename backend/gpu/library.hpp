// NVIDIA's libraries are opened when first needed, so that everything else works where CUDA is not installed.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace kv::gpu {

// This machine lacks a library, a header or a GPU.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// NVRTC or the driver refused a call.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The GPU's memory cannot hold the buffers.
struct OutOfMemory : Failure {
  using Failure::Failure;
};

// It stays loaded until the process ends: the driver starts threads of its own.
class Library {
 public:
  // Opens the first of `candidates` that loads. Throws Unavailable.
  Library(const std::string& what, const std::vector<std::string>& candidates);

  // Both APIs return a status, 0 for success. The arguments must have exactly the types that the function declares.
  template <typename Result = int, typename... Arguments>
  Result call(const char* function, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(address(function))(arguments...);
  }

  std::filesystem::path path() const;  // as it was found, which may be a link

 private:
  void* address(const char* function) const;

  std::string what_;
  void* handle_ = nullptr;
};

}  // namespace kv::gpu
