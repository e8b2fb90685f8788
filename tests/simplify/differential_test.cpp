// The interpreter runs generated kernels before and after, on arguments at the edges of their types.
#include <fmt/format.h>

#include <cstring>
#include <random>

#include "checker/ir/validate.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "kernels/behaviour.hpp"
#include "kernels/sources.hpp"
#include "literal_kernels.hpp"
#include "passes/simplify/simplify.hpp"
#include "passes/source/source.hpp"
#include "support/catch.hpp"
#include "support/setting.hpp"

namespace kv::test {
namespace {

using interpreter::Status;

struct Trial {
  std::map<std::string, int64_t> arguments;
  std::array<int32_t, 8> cells{};
  interpreter::Dim3 block{};
};

struct Ending {
  Status status = Status::Finished;
  std::optional<Property> fault;
  std::vector<uint8_t> results;
};

Ending ending_of(const interpreter::Interpreter& machine, const Trial& trial, const std::set<Property>& only = {}) {
  interpreter::Launch launch = launch_with(machine.kernel(), trial.arguments);
  std::vector<uint8_t>& input = launch.buffers[symbol_named(machine.kernel(), "X")].dense;
  input.resize(sizeof trial.cells);
  std::memcpy(input.data(), trial.cells.data(), input.size());
  std::vector<uint8_t>& output = launch.buffers[symbol_named(machine.kernel(), "Y")].dense;
  output.resize(size_t{1024} * 2 * 8);
  const interpreter::Result result =
      machine.run(launch, {.blocks = {{trial.block}}, .max_steps = 50'000'000, .only = only, .describe = false});
  return {result.status, result.fault ? std::optional(result.fault->property) : std::nullopt, std::move(output)};
}

// An admitted launch, and its first or last block.
std::optional<Trial> draw_trial(const ir::Kernel& kernel, std::mt19937_64& random) {
  static const std::vector<int64_t> edges = {-1,    -4,      0,          32768,      46340,      65535,       65536,
                                             65537, 1 << 30, 2147483640, 2147483644, 2147483647, -2147483648, 1024};
  const auto draw = [&] {
    return random() % 3 == 0 ? edges[random() % edges.size()] : static_cast<int64_t>(random() % 9);
  };
  for (int attempt = 0; attempt < 40; ++attempt) {
    Trial trial = {{{"n", draw()}, {"m", draw()}, {"u", static_cast<uint32_t>(draw())}, {"w", draw()}}};
    for (int32_t& cell : trial.cells) cell = static_cast<int32_t>(draw());
    const interpreter::Admission admission = interpreter::admit(kernel, launch_with(kernel, trial.arguments), {});
    const interpreter::Dim3& grid = admission.geometry.grid;
    if (admission.refusal || admission.fault || grid[0] * grid[1] == 0) continue;
    if (random() % 4 != 0) trial.block = {grid[0] - 1, grid[1] - 1, 0};
    return trial;
  }
  return std::nullopt;
}

// Where a run holds two faults, either may come first.
bool has_fault_of(const interpreter::Interpreter& machine, const Trial& trial, Property property) {
  return ending_of(machine, trial, {property}).status != Status::Finished;
}

struct Tally {
  int finished = 0, faulted = 0, reordered = 0;
};

void compare_on_seed(uint64_t seed, Tally& tally) {
  static const std::vector<std::set<Property>> choices = {
      {}, {}, {Property::Race, Property::Barrier}, {Property::Bounds}, {Property::Overflow}};
  const std::set<Property>& only = choices[seed % choices.size()];
  const std::string text = literal_kernel(seed);
  INFO("seed " << seed << "\n" << text);
  const ir::Kernel original = lower(text);
  ir::Kernel simple = original;
  simplify::simplify(simple, only);
  ir::validate(simple);
  INFO(source::text(simple));
  ir::Kernel sliced = simple;
  simplify::slice(sliced, only);
  ir::validate(sliced);

  const interpreter::Interpreter before(original), after(simple), after_slicing(sliced);
  std::mt19937_64 random(seed);
  for (int run = 0; run < 12; ++run) {
    const std::optional<Trial> trial = draw_trial(original, random);
    if (!trial) return;
    INFO(fmt::format("n = {}, m = {}, u = {}, w = {}, block {}", trial->arguments.at("n"), trial->arguments.at("m"),
                     trial->arguments.at("u"), trial->arguments.at("w"), trial->block[0]));
    const Ending expected = ending_of(before, *trial);
    if (expected.status == Status::Finished) {
      const Ending found = ending_of(after, *trial);
      REQUIRE(found.status == Status::Finished);
      REQUIRE((found.results == expected.results));
      REQUIRE(ending_of(after_slicing, *trial).status == Status::Finished);
      ++tally.finished;
    } else if (expected.fault && (only.empty() || only.contains(*expected.fault))) {
      for (const interpreter::Interpreter* machine : {&after, &after_slicing}) {
        const Ending found = ending_of(*machine, *trial);
        REQUIRE(found.fault);
        if (found.fault == expected.fault) continue;
        REQUIRE(has_fault_of(before, *trial, *found.fault));
        ++tally.reordered;
      }
      ++tally.faulted;
    }
  }
}

}  // namespace

TEST_CASE("generated kernels keep their results and faults") {
  const auto count = static_cast<int>(setting("KVERIFY_SIMPLIFY_KERNELS", 300));
  const uint64_t first = setting("KVERIFY_SIMPLIFY_SEED", 0);
  Tally tally;
  for (uint64_t seed = first; seed < first + count; ++seed) compare_on_seed(seed, tally);
  CHECK(tally.finished > 3 * count);
  CHECK(tally.faulted > count / 2);
  CHECK(tally.reordered * 10 < tally.faulted);
}

TEST_CASE("the corpus keeps its results and faults") {
  for (const CorpusFile& file : corpus()) {
    INFO(file.path);
    const ir::Kernel original = lower(file.text);
    ir::Kernel simple = original;
    simplify::simplify(simple, {});
    ir::validate(simple);
    ir::Kernel sliced = simple;
    simplify::slice(sliced, {});
    ir::validate(sliced);
    for (const uint64_t seed : {1, 8}) {
      const Behaviour expected = behaviour(original, small_inputs(seed));
      CHECK(difference(expected, behaviour(simple, small_inputs(seed))).empty());
      CHECK(behaviour(sliced, small_inputs(seed)).ending == expected.ending);
    }
  }
}

}  // namespace kv::test
