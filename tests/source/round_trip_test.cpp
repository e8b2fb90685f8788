// A kernel's text compiles to a kernel that is proved alike, and that does the same.
#include <filesystem>

#include "kernels/behaviour.hpp"
#include "kernels/generator.hpp"
#include "kernels/sources.hpp"
#include "language/frontend/frontend.hpp"
#include "passes/planner/slots.hpp"
#include "passes/source/source.hpp"
#include "prove/safety/prover.hpp"
#include "support/catch.hpp"
#include "support/setting.hpp"

namespace kv::test {
namespace {

std::string first_open_property(const ir::Kernel& kernel) {
  const prover::Search search = prover::search(kernel, {.stop_at_first = true});
  if (search.unsatisfiable) return "no launch";
  return search.certificate ? "none" : std::string(name(search.open.at(0).property));
}

// Gives whether some launch ran to its end.
bool check_round_trip(const ir::Kernel& kernel) {
  const std::string text = source::text(kernel);
  INFO(text);
  ir::Kernel again;
  REQUIRE_NOTHROW(again = lower(text));
  CHECK(first_open_property(again) == first_open_property(kernel));
  CHECK(again.postconditions.size() == kernel.postconditions.size());
  bool finished = false;
  for (const uint64_t seed : {1, 3, 4, 8}) {
    const Behaviour wanted = behaviour(kernel, small_inputs(seed));
    if (wanted.ending == "too long") continue;
    INFO("inputs " << seed);
    CHECK_THAT(difference(behaviour(again, small_inputs(seed)), wanted), Catch::Matchers::Equals(""));
    finished = finished || wanted.ending == "finished";
  }
  return finished;
}

TEST_CASE("the text of each kernel of the corpus and the examples stands for it") {
  std::set<std::string> paths;
  for (const char* folder : {"tests/corpus", "tests/cuda/kernels", "examples"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.path().extension() == ".kv") paths.insert(entry.path().string());
    }
  }
  int finished = 0;
  for (const std::string& path : paths) {
    for (ir::Kernel& kernel : frontend::compile_file(path, {.library = "library"}).kernels) {
      INFO(path);
      if (source::find_inexpressible(kernel)) continue;
      planner::plan_slots(kernel);
      finished += check_round_trip(kernel) ? 1 : 0;
    }
  }
  CHECK(finished > 80);
}

TEST_CASE("the text of a generated kernel stands for it") {
  const uint64_t first = setting("KVERIFY_SEED", 0), count = setting("KVERIFY_KERNELS", 60);
  uint64_t finished = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    INFO("seed " << seed);
    finished += check_round_trip(lower(generate(seed))) ? 1 : 0;
  }
  CHECK(finished > count / 4);
}

}  // namespace
}  // namespace kv::test
