// The PyTorch operator.
#include <fmt/core.h>

#include "backend/cuda/torch.hpp"
#include "on_shim.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"
#include "support/tools.hpp"

namespace kv::test {
namespace {

constexpr const char* kUpdate = R"(
  kernel pass(in X: f32[N], inout as: f32[N], inout as_: f32[N], None: f32, lambda: i32) grid(N) block(1) {
    as[blockIdx.x] += None * X[blockIdx.x];
    as_[blockIdx.x] = f32(lambda);
  })";

// What an operator uses of a GPU build of PyTorch.
constexpr const char* kCudaStandIn = R"(#pragma once
  namespace c10::cuda {
  struct CUDAGuard { explicit CUDAGuard(at::Device) {} };
  struct CUDAStream { void* stream() const { return nullptr; } };
  inline CUDAStream getCurrentCUDAStream() { return {}; }
  })";

constexpr const char* kUser = R"(
import torch

torch.ops.load_library("operators.so")
update = torch.ops.kverify.pass_

def attempt(action) -> None:
    try:
        action()
        print("passed")
    except RuntimeError as error:
        print(str(error)[:70])

x, y, z, w = torch.ones(2), torch.ones(2), torch.ones(2), torch.ones(2, requires_grad=True)
loss = (w * y).sum()
update(x, y, z, None_=2.0, lambda_=5)
print(y.tolist(), z.tolist(), x._version, y._version, z._version)
attempt(loss.backward)
attempt(lambda: update(x, w * 2, z, 1.0, 1))
with torch.no_grad():
    attempt(lambda: update(x, w, z, 1.0, 1))
with torch.inference_mode():
    attempt(lambda: update(x, torch.ones(2), z, 1.0, 1))
print(torch.ops.kverify.name_(y).tolist())
)";

std::string with_operator(const checker::Accepted& accepted) {
  return cuda::source(accepted) + cuda::operator_source(accepted, {}, false);
}

}  // namespace

TEST_CASE("an operator's schema has no name that Python or PyTorch has taken") {
  const std::string text = with_operator(proved_text(kUpdate));
  INFO(text);
  const std::string schema = "pass_(Tensor X, Tensor(a1!) as_2, Tensor(a2!) as_, float None_, int lambda_) -> ()";
  CHECK(text.find("def(\"" + schema) != std::string::npos);
  CHECK(text.find(R"(impl("pass_")") != std::string::npos);
  CHECK(cuda::operator_name("name") == "name_");
  CHECK(cuda::operator_name("matmul") == "matmul");
}

TEST_CASE("an operator raises the version of each tensor that it changes, and of no other") {
  const std::string text = with_operator(proved_text(kUpdate));
  for (const std::string tensor : {"X", "as", "as_"}) {
    CHECK((text.find(" " + tensor + ".unsafeGetTensorImpl()->bump_version();") == std::string::npos) ==
          (tensor == "X"));
  }
}

// The kernel runs on the shim, so the operator is registered for CPU tensors.
TEST_CASE("PyTorch loads the operators, and autograd notices what they change", "[needs-torch]") {
  const Workspace folder;
  const Execution flags = folder.run(
      "python3 -c 'import torch, torch.utils.cpp_extension as e; print(*(f\"-isystem {p}\" for p in "
      "e.include_paths()), "
      "*(f\"-L{p} -Wl,-rpath,{p}\" for p in e.library_paths()), "
      "f\"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}\", end=\"\")'");
  if (flags.status != 0) return skip("python3 cannot import torch");
  const std::string text =
      with_operator(proved_text(kUpdate)) +
      with_operator(
          proved_text("kernel name(in X: f32[N], out Y: f32[N]) grid(N) block(1) { Y[blockIdx.x] = -X[blockIdx.x]; }"));
  folder.write("operators.cpp",
               replaced(replaced(text, ".is_cuda()", ".is_cpu()"), "DispatchKey::CUDA", "DispatchKey::CPU"));
  folder.write("c10/cuda/CUDAGuard.h", kCudaStandIn);
  folder.write("c10/cuda/CUDAStream.h", "");
  folder.write("user.py", kUser);
  must_run(
      folder,
      fmt::format("{} -std=c++20 -shared -fPIC -w -I . -I {} operators.cpp {} {} -ltorch_cpu -lc10 -o operators.so",
                  shell_word(KVERIFY_HOST_COMPILER), shell_word(KVERIFY_SHIM_INCLUDE),
                  shell_word(std::filesystem::absolute("tests/cuda/shim/scheduler.cpp")), flags.out));
  CHECK(must_run(folder, "python3 user.py").out ==
        "[3.0, 3.0] [5.0, 5.0] 0 1 1\n"
        "one of the variables needed for gradient computation has been modified\n"
        "pass: `as` requires a gradient, but the operator changes it in place a\n"
        "passed\npassed\n[-3.0, -3.0]\n");
}

}  // namespace kv::test
