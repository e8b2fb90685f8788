// The kernels of libraries.cu, from Clang to the prover and the interpreter.
#include "driver/pipeline/imported.hpp"
#include "kernels/behaviour.hpp"
#include "support/catch.hpp"

namespace kv::test {

TEST_CASE("CUDA's libraries are proved, compute what plain code does, and keep their faults") {
  const std::map<std::string, std::string> faults = {{"tf32_tile_too_long", "bounds"},
                                                     {"one_random_state", "race"},
                                                     {"pair_at_odd_index", "assert"},
                                                     {"shared_as_global", "assert"}};
  const imported::Import file = imported::import_file("tests/import_library/libraries.cu", {}, {});
  for (const InputError& error : file.errors) FAIL(error.message);
  REQUIRE(file.kernels.size() == 15);
  for (const imported::Kernel& kernel : file.kernels) {
    const imported::Bound bound = imported::bind(kernel, {});
    const std::string& name = bound.kernel.name;
    INFO(name << (bound.obstacle ? ": " + bound.obstacle->message : ""));
    if (name == "grid_barrier") {
      CHECK((bound.obstacle &&
             bound.obstacle->message.ends_with("has a barrier of the grid whose arrival and wait are apart")));
      continue;
    }
    REQUIRE_FALSE(bound.obstacle);
    CHECK(pipeline::is_proved(kernel) != faults.contains(name));
    Behaviour seen = behaviour(bound.kernel, small_inputs(1));
    INFO(seen.detail);
    CHECK(seen.ending == (faults.contains(name) ? faults.at(name) : "finished"));
    if (!faults.contains(name)) CHECK(seen.written.at("y") == seen.written.at("z"));
  }
}

}  // namespace kv::test
