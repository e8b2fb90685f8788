// NVIDIA's run-time compiler. It needs neither a driver nor a GPU.
#pragma once

#include <string>
#include <vector>

#include "backend/cuda/emit.hpp"
#include "backend/gpu/library.hpp"

namespace kv::gpu {

class Nvrtc {
 public:
  // Looks under $CUDA_HOME and $CUDA_PATH, then where the loader does, then under /usr/local/cuda. Throws Unavailable.
  Nvrtc();

  struct Output {
    std::string ptx, cubin;
    std::string log;  // warnings, and for a cubin what ptxas says of registers and spills
  };

  // `arch` is "sm_90" for a cubin and its PTX, or "compute_90" for PTX alone. Throws Failure with the compiler's log.
  Output compile(const std::string& source, const std::string& arch) const;

  // What a device of this version can load: a cubin, or PTX if the device is newer than this NVRTC.
  std::string image(const checker::Accepted& accepted, int version) const;

 private:
  void check(int status) const;

  Library library_, builtins_;
};

// Of emitted source, for the target that it was proved for.
std::string ptx(const std::string& source, const ir::Target& target);

}  // namespace kv::gpu
