// Launching the kernels that use Hopper's engines.
#include <nlohmann/json.hpp>

#include "backend/cuda/manifest.hpp"
#include "on_shim.hpp"
#include "shim/machine.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"

namespace kv::test {

TEST_CASE("a launch document has the cluster and the tensor maps", "[pipelines]") {
  const auto document = nlohmann::json::parse(manifest::launch_document(emitted("examples/gemm_hopper.kv").accepted));
  CHECK(document["version"] == 3);
  CHECK(document["arch"] == "sm_90a");
  CHECK(document["arguments"][0]["alignment"] == 128);
  const nlohmann::json &launch = document["launches"][0], &of_b = launch["tensor_maps"][1];
  CHECK(launch["cluster"] == nlohmann::json{2, 1, 1});
  CHECK(launch["dynamic_shared_bytes"] == launch["shared_bytes"]);
  CHECK(launch["derived"].empty());
  CHECK(launch["tensor_maps"].size() == 3);
  CHECK(of_b["parameter"] == "B");
  CHECK(of_b["extents"][0]["tree"] == "N");
  CHECK(of_b["stride_bytes"][0]["text"] == "N * 2");
  CHECK(of_b["box"] == nlohmann::json{64, 32});
  CHECK(of_b["swizzle_bytes"] == 128);

  const auto plain = nlohmann::json::parse(manifest::launch_document(emitted("copies.kv", "ring").accepted));
  CHECK(plain["version"] == 1);
}

TEST_CASE("the launcher checks what TMA needs before it builds a tensor map", "[pipelines]") {
  constexpr uint64_t kX = uint64_t{1} << 40, kY = uint64_t{2} << 40;
  const auto refusal = [](const Emitted& kernel, const std::vector<uint64_t>& arguments) {
    shim::state() = {};
    const int status = call_launcher(kernel, arguments);
    CHECK(shim::state().launches == 0);
    return launcher_error(kernel, status);
  };
  CHECK(refusal(emitted("copies.kv", "shifted"), {kX + 16, kY, 1, 1, 16, 16, 0}) == "`X` is not aligned to 128 bytes");
  CHECK(refusal(emitted("copies.kv", "long_rows"), {kX, kY, 1 << 30, 0}) ==
        "the extent `2 * N` of `X` is not in 1..=2^31 - 2^18, as TMA needs");
}

TEST_CASE("threads that talk through a buffer in a pipeline do not get it as restrict", "[pipelines]") {
  const std::string source = cuda::source(proved_text(R"(
    kernel relay(in X: f32[32], out Y: f32[64]) grid(1) block(64) {
      let t = threadIdx.x;
      if t < 32 { Y[t] = X[t]; named_arrive(1, 64); } else { named_sync(1, 64); Y[t] = 1.0; }
    })"));
  CHECK(source.find("(const float* __restrict__ X, float* Y)") != std::string::npos);
}

TEST_CASE("only the loops that index the array of a product are unrolled unasked", "[pipelines]") {
  const std::string source = cuda::source(proved_text(R"(
    kernel sums(in A: f16[128], out C: f32[128, 4], out D: f32[128, 4]) target(sm_90a) grid(1) block(128) {
      shared Bs: swizzled<f16, 32>[8, 16];
      let t = threadIdx.x;
      var acc: f32[4] = 0.0;
      var a: f16[8] = 0.0;
      Bs[t / 16, t % 16] = A[t];
      proxy_fence();
      sync;
      wgmma_fence();
      wgmma(acc, a, transposed(Bs));
      wgmma_commit();
      wgmma_wait(0);
      for held in 0..4 { let back = 3 - held; C[t, held] = acc[back]; }
      for plain in 0..4 { D[t, plain] = acc[0]; }
    })"));
  const auto line_before = [&](const std::string& loop) {
    const size_t end = source.rfind('\n', source.find("for (int " + loop));
    const size_t start = source.rfind('\n', end - 1) + 1;
    return source.substr(start, end - start);
  };
  CHECK(line_before("held").ends_with("#pragma unroll"));
  CHECK_FALSE(line_before("plain").ends_with("#pragma unroll"));
}

}  // namespace kv::test
