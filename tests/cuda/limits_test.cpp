// Proved kernels that no GPU can run as they ask.
#include "backend/cuda/limits.hpp"

#include <fmt/core.h>

#include "backend/cuda/emit.hpp"
#include "backend/cuda/manifest.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"

namespace kv::test {
namespace {

// Empty if there is none. Every form of output must give the same.
std::string refusal(const std::string& text, const char* target = "sm_80") {
  const checker::Accepted accepted = proved(pipeline::load("k.kv", text, {.target = ir::find_target(target).value()}));
  using Form = std::string (*)(const checker::Accepted&, const cuda::Options&);
  std::set<std::string> reasons;
  for (const Form form : std::array<Form, 3>{cuda::source, cuda::header, manifest::launch_document}) {
    try {
      form(accepted, {});
      reasons.emplace();
    } catch (const cuda::OverLimit& error) {
      reasons.insert(error.what());
    }
  }
  REQUIRE(reasons.size() == 1);
  return *reasons.begin();
}

}  // namespace

TEST_CASE("a thread's arrays must fit its local memory together") {
  const auto with = [](const std::string& body) { return refusal("kernel k() grid(1) block(1) {\n" + body + "}"); };
  CHECK(with("var a: f64[65535] = 0.0;").empty());
  CHECK(with("var a: f64[65536] = 0.0;") ==
        "the local arrays of `k` take 524288 bytes a thread, and on a GPU they must take less than 524288 (512 KiB); "
        "the largest is `a` at line 2");
  CHECK_THAT(with("if true { var a: f32[65536] = 0.0; }\nif true { var b: f64[40000] = 0.0; }"),
             Catch::Matchers::StartsWith("the local arrays of `k` take 582144 bytes") &&
                 Catch::Matchers::EndsWith("`b` at line 3"));
}

TEST_CASE("the target must hold as many blocks as min_blocks asks for") {
  const auto asking = [](int blocks, const char* threads, int floats, const char* target) {
    return refusal(fmt::format("kernel k(n: i32) requires n > 0 && n <= 64 grid(1) block({}) min_blocks({}) {{ shared "
                               "s: f32[{}]; s[threadIdx.x] = 0.0; }}",
                               threads, blocks, floats),
                   target);
  };
  const auto stopped_by = [](const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
  };
  CHECK(asking(8, "256", 256, "sm_80").empty());
  CHECK(asking(8, "256", 256, "sm_86") ==
        "`k` asks for `min_blocks(8)`, but a multiprocessor of sm_86 holds only 6 of its blocks, for its limit on "
        "threads; a block has up to 256 threads and 1024 bytes of shared memory");
  CHECK(asking(32, "32", 32, "sm_90").empty());
  CHECK(stopped_by(asking(17, "32", 32, "sm_75"), "only 16 of its blocks, for its limit on blocks"));
  CHECK(asking(2, "32", 20736, "sm_80").empty());  // and 1 KiB for the driver
  CHECK(stopped_by(asking(2, "32", 20737, "sm_80"), "only 1 of its blocks, for its limit on shared memory"));
  CHECK(stopped_by(asking(3, "n", 64, "sm_80"), "up to 1024 threads"));
}

}  // namespace kv::test
