// Random schedules scatter a block's threads, so they check suspension against plain lockstep.
#include "execute/interpreter/interpreter.hpp"
#include "kernels/generator.hpp"
#include "kernels/sources.hpp"
#include "support/catch.hpp"
#include "support/setting.hpp"

namespace kv::interpreter {
namespace {

struct Observed {
  Status status;
  std::vector<std::vector<uint8_t>> buffers;
  bool operator==(const Observed&) const = default;
};

Observed observed(const Interpreter& interpreter, uint64_t size, uint64_t schedule) {
  const ir::Kernel& kernel = interpreter.kernel();
  Launch launch = test::launch_with(kernel);
  for (auto& [id, bits] : launch.arguments) {
    if (kernel.symbols[id].space == ir::Space::Size) bits = size;
  }
  for (const auto& [id, shape] : admit(kernel, launch, {.check_contents = false}).geometry.buffers) {
    const ir::Type type = kernel.symbols[id].type;
    for (int64_t offset = 0; offset < shape.span; ++offset) {
      const Bits value = from_integer(type, offset % 3);
      for (int byte = 0; byte < ir::bytes(type); ++byte) launch.buffers[id].dense.push_back(value >> 8 * byte & 0xff);
    }
  }
  Observed seen{interpreter.run(launch, {.max_steps = 5'000'000, .schedule = schedule}).status};
  for (auto& entry : launch.buffers) seen.buffers.push_back(std::move(entry.second.dense));
  return seen;
}

TEST_CASE("a kernel with no atomics ends in the same way in every schedule") {
  std::map<Status, int> counts;
  const uint64_t first = test::setting("KVERIFY_SEED", 0);
  for (uint64_t seed = first; seed < first + test::setting("KVERIFY_KERNELS", 300); ++seed) {
    const std::string source = test::generate(seed);
    if (source.find("atomic_") != std::string::npos) continue;
    INFO(source);
    const ir::Kernel kernel = test::lower(source);
    const Interpreter interpreter(kernel);
    const uint64_t size = 1 + seed % 40;
    const Observed in_lockstep = observed(interpreter, size, 0);
    if (in_lockstep.status != Status::Finished && in_lockstep.status != Status::Faulted) continue;
    ++counts[in_lockstep.status];
    for (const uint64_t schedule : {uint64_t{1}, 2 + seed}) {
      const Observed other = observed(interpreter, size, schedule);
      CHECK((other.status == Status::OutOfSteps || other == in_lockstep));
    }
  }
  CHECK(counts[Status::Finished] >= 10);
  CHECK(counts[Status::Faulted] >= 10);
}

}  // namespace
}  // namespace kv::interpreter
