#include "on_shim.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstring>

#include "backend/cuda/parameters.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

// Undefined behaviour in emitted text, such as an overflow or a misaligned vector, stops the test with SIGILL.
constexpr const char* kShimFlags =
    "-std=c++20 -shared -fPIC -ffp-contract=off -Wall -Wextra -Wshadow -Werror -Wno-unknown-pragmas "
    "-Wno-unused-parameter -Wno-type-limits -fsanitize=shift,signed-integer-overflow,integer-divide-by-zero,alignment,"
    "bounds,float-cast-overflow -fsanitize-undefined-trap-on-error";

void* compiled_library(const std::vector<Emitted>& kernels) {
  std::string text = joined_sources(kernels);
  for (const Emitted& each : kernels) {
    text += fmt::format(
        "extern \"C\" int call_{0}(const uint64_t* bits) {{ return shim::call(kverify_{0}_code::{0}, bits); }}\n",
        each.symbol);
  }
  const Workspace folder;
  folder.write("all.cpp", text);
  const Execution compiled = folder.run(fmt::format("{} {} -I {} all.cpp -o all.so", shell_word(KVERIFY_HOST_COMPILER),
                                                    kShimFlags, shell_word(KVERIFY_SHIM_INCLUDE)));
  INFO(compiled.err);
  CHECK(compiled.status == 0);
  return dlopen((folder / "all.so").c_str(), RTLD_NOW);
}

void* shim_function(const Emitted& kernel, const std::string& name) {
  static std::map<bool, void*> libraries;
  if (!libraries.contains(kernel.is_pipeline))
    libraries[kernel.is_pipeline] = compiled_library(kernel.is_pipeline ? emitted_pipelines() : all_emitted());
  void* const library = libraries[kernel.is_pipeline];
  REQUIRE(library != nullptr);
  void* function = dlsym(library, name.c_str());
  REQUIRE(function != nullptr);
  return function;
}

// A copy of a buffer, aligned as cudaMalloc's are, between margins of bytes that read as NaN.
class DeviceCopy {
 public:
  explicit DeviceCopy(const std::vector<uint8_t>& contents) : storage_(contents.size() + 3 * kMargin, 0xff) {
    start_ = 2 * kMargin - reinterpret_cast<uintptr_t>(storage_.data()) % kMargin;
    std::ranges::copy(contents, &storage_[start_]);
  }

  uint64_t address() const { return reinterpret_cast<uintptr_t>(&storage_[start_]); }

  void move_back(std::vector<uint8_t>& contents) {
    std::copy_n(&storage_[start_], contents.size(), contents.begin());
    std::memset(&storage_[start_], 0xff, contents.size());
    CHECK(std::ranges::count(storage_, 0xff) == std::ssize(storage_));
  }

 private:
  static constexpr size_t kMargin = 256;
  std::vector<uint8_t> storage_;
  size_t start_;
};

}  // namespace

int call_launcher(const Emitted& kernel, const std::vector<uint64_t>& arguments) {
  REQUIRE(arguments.size() == cuda::launcher_parameters(kernel.accepted.kernel()).size() + 1);
  return reinterpret_cast<int (*)(const uint64_t*)>(shim_function(kernel, "call_" + kernel.symbol))(arguments.data());
}

std::string launcher_error(const Emitted& kernel, int status) {
  return reinterpret_cast<const char* (*)(int)>(shim_function(kernel, kernel.symbol + "_error"))(status);
}

void run_on_shim(const Emitted& kernel, interpreter::Launch& launch) {
  std::map<ir::SymbolId, DeviceCopy> copies;
  std::vector<uint64_t> arguments;
  for (const ir::SymbolId id : cuda::launcher_parameters(kernel.accepted.kernel())) {
    const bool is_buffer = launch.buffers.contains(id);
    arguments.push_back(is_buffer ? copies.emplace(id, launch.buffers[id].dense).first->second.address()
                                  : launch.arguments.at(id));
  }
  arguments.push_back(0);
  REQUIRE(launcher_error(kernel, call_launcher(kernel, arguments)) == "no error");
  for (auto& [id, copy] : copies) copy.move_back(launch.buffers[id].dense);
}

Execution must_run(const Workspace& folder, const std::string& command) {
  Execution execution = folder.run(command);
  INFO(command << "\n" << execution.out << execution.err);
  REQUIRE(execution.status == 0);
  return execution;
}

}  // namespace kv::test
