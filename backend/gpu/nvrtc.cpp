#include "backend/gpu/nvrtc.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>

namespace kv::gpu {
namespace {

namespace fs = std::filesystem;

const fs::path kDefaultToolkit = "/usr/local/cuda";

std::vector<fs::path> named_toolkits() {
  std::vector<fs::path> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root != '\0') roots.emplace_back(root);
  }
  return roots;
}

std::vector<std::string> nvrtc_candidates() {
  std::vector<fs::path> folders;
  for (const fs::path& root : named_toolkits()) folders.insert(folders.end(), {root / "lib64", root / "lib"});
  folders.insert(folders.end(), {fs::path(), kDefaultToolkit / "lib64"});
  std::vector<std::string> candidates;
  for (const fs::path& folder : folders) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) candidates.push_back(folder / name);
  }
  return candidates;
}

// NVRTC brings no headers. Those beside it are of its own version.
std::optional<fs::path> header_folder(const Library& nvrtc) {
  std::vector<fs::path> roots = named_toolkits();
  roots.insert(roots.begin(), fs::weakly_canonical(nvrtc.path()).parent_path().parent_path());
  roots.insert(roots.end(), {kDefaultToolkit, "/usr"});
  for (const fs::path& root : roots) {
    if (fs::exists(root / "include/cuda_fp16.h")) return root / "include";
  }
  return std::nullopt;
}

// NVRTC opens this library by its bare name, which finds it only on the loader's path or if it is loaded already.
std::vector<std::string> builtins_candidates(const Library& nvrtc) {
  int major = 0, minor = 0;
  nvrtc.call("nvrtcVersion", &major, &minor);
  const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  return {nvrtc.path().replace_filename(name), fs::weakly_canonical(nvrtc.path()).replace_filename(name), name};
}

}  // namespace

Nvrtc::Nvrtc()
    : library_("NVRTC, a part of the CUDA Toolkit,", nvrtc_candidates()),
      builtins_("NVRTC's library of built-ins", builtins_candidates(library_)) {}

void Nvrtc::check(int status) const {
  if (status != 0) throw Failure(std::string("NVRTC: ") + library_.call<const char*>("nvrtcGetErrorString", status));
}

Nvrtc::Output Nvrtc::compile(const std::string& source, const std::string& arch) const {
  const bool to_cubin = arch.starts_with("sm_");
  std::vector<std::string> options = {"--gpu-architecture=" + arch, "--std=c++17"};
  if (to_cubin) options.emplace_back("--ptxas-options=-v");
  const std::optional<fs::path> headers = header_folder(library_);
  if (headers) {
    // Cooperative groups need libcu++, which has had a folder of its own since CUDA 13.
    for (const fs::path& folder : {*headers, *headers / "cccl"}) options.push_back("--include-path=" + folder.string());
  }
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());

  void* program = nullptr;
  const char* const* no_headers = nullptr;
  check(library_.call("nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", 0, no_headers, no_headers));
  const std::shared_ptr<void> owner(program, [&](void* held) { library_.call("nvrtcDestroyProgram", &held); });
  const auto fetch = [&](const std::string& getter, bool is_text) {
    size_t size = 0;
    check(library_.call((getter + "Size").c_str(), program, &size));
    std::string bytes(size, '\0');
    check(library_.call(getter.c_str(), program, bytes.data()));
    if (is_text && !bytes.empty()) bytes.pop_back();  // the terminator
    return bytes;
  };

  const int status = library_.call("nvrtcCompileProgram", program, static_cast<int>(pointers.size()), pointers.data());
  Output output = {.log = fetch("nvrtcGetProgramLog", true)};
  if (status != 0 && !headers) {
    throw Unavailable("CUDA's headers were not found; set CUDA_HOME to the folder that holds include/cuda_fp16.h");
  }
  if (status != 0) throw Failure("NVRTC could not compile the kernel for " + arch + ":\n" + output.log);
  output.ptx = fetch("nvrtcGetPTX", true);
  if (to_cubin) output.cubin = fetch("nvrtcGetCUBIN", false);
  return output;
}

std::string Nvrtc::image(const checker::Accepted& accepted, int version) const {
  int count = 0;
  check(library_.call("nvrtcGetNumSupportedArchs", &count));
  std::vector<int> known(count);  // ascending
  check(library_.call("nvrtcGetSupportedArchs", known.data()));
  const auto newer = std::ranges::upper_bound(known, version);
  if (newer == known.begin()) throw Unavailable("this NVRTC cannot compile for sm_" + std::to_string(version));
  const int nearest = *std::prev(newer);
  const std::string source = cuda::source(accepted);
  const ir::Target& target = accepted.kernel().target;
  const std::string own = version == target.version ? std::string(target.name) : "sm_" + std::to_string(version);
  if (nearest == version) return compile(source, own).cubin;
  return compile(source, "compute_" + std::to_string(nearest)).ptx;
}

std::string ptx(const std::string& source, const ir::Target& target) {
  return Nvrtc().compile(source, "compute" + std::string(target.name.substr(target.name.find('_')))).ptx;
}

}  // namespace kv::gpu
