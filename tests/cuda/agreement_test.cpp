// The emitted text, the interpreter and a reference compute the same: on the shim, and on request on a GPU.
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "execute/interpreter/interpreter.hpp"
#include "execute/run/compare.hpp"
#include "execute/run/prepare.hpp"
#include "kernels/generator.hpp"
#include "on_shim.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"
#include "support/setting.hpp"

namespace kv::test {
namespace {

Model model_of(const ir::Kernel& kernel, const run::Prepared& prepared) {
  Model model;
  for (const auto& [id, bits] : prepared.launch.arguments) {
    run::Array one = run::zeros(kernel.symbols[id].type, {1});
    one.set_bits(0, bits);
    model.arguments[kernel.symbols[id].name] = static_cast<double>(one.value(0));
  }
  for (const auto& [id, shape] : prepared.geometry.buffers) {
    const run::Array array = prepared.contents(kernel, id);
    Tensor& tensor = model.buffers[kernel.symbols[id].name] = {shape.extents, {}};
    for (int64_t e = 0; e < array.size(); ++e) tensor.cells.push_back(static_cast<double>(array.value(e)));
  }
  return model;
}

run::Array array_of(const Tensor& tensor) {
  run::Array array = run::zeros(ir::Type::F64, tensor.shape);
  for (int64_t e = 0; e < array.size(); ++e) array.set_bits(e, std::bit_cast<uint64_t>(tensor.cells[e]));
  return array;
}

void check_agrees(const std::string& what, const run::Array& result, const run::Array& wanted,
                  const run::Tolerance& tolerance) {
  const run::Comparison comparison = run::compare(result, wanted, tolerance);
  INFO(what << ": " << comparison.text);
  CHECK(comparison.agrees);
}

using Runner = std::function<void(const Emitted&, run::Prepared&)>;

void check_launch(const Emitted& emitted, run::Prepared compiled, const Runner& run_compiled) {
  const ir::Kernel& kernel = emitted.accepted.kernel();
  run::Prepared interpreted = compiled;
  Model model = model_of(kernel, compiled);
  const interpreter::Result outcome = interpreter::run(kernel, interpreted.launch);
  INFO((outcome.fault ? outcome.fault->message : ""));
  REQUIRE(outcome.status == interpreter::Status::Finished);
  run_compiled(emitted, compiled);
  if (emitted.test.reference) emitted.test.reference(model);

  const run::Tolerance tolerance = emitted.test.inputs == Case::Inputs::Edges ? run::Tolerance{0, 0} : run::Tolerance{};
  for (const auto& [id, shape] : compiled.geometry.buffers) {
    const std::string& name = kernel.symbols[id].name;
    const run::Array result = compiled.contents(kernel, id);
    check_agrees(name + " against the interpreter", result, interpreted.contents(kernel, id), tolerance);
    if (emitted.test.reference) check_agrees(name + " against the reference", result, array_of(model[name]), {});
  }
}

void check_all_cases(const std::vector<Emitted>& kernels, const Runner& run_compiled, bool has_rising_order = true) {
  for (const Emitted& each : kernels) {
    if (each.test.needs_rising_order && !has_rising_order) continue;
    for (const std::string& arguments : each.test.launches) {
      INFO(each.test.path << " " << each.test.kernel << " " << each.test.settings << " at " << arguments);
      check_launch(each, prepared_launch(each, arguments), run_compiled);
    }
  }
}

void shim_runner(const Emitted& emitted, run::Prepared& prepared) { run_on_shim(emitted, prepared.launch); }

Runner gpu_runner() {
  return [device = std::make_shared<gpu::Device>()](const Emitted& emitted, run::Prepared& prepared) {
    device->run(emitted.accepted, run::gpu_launch(prepared));
  };
}

// The launches of a generated kernel, among a few, that its contract admits.
std::vector<run::Prepared> admitted_launches(const Emitted& generated) {
  const auto& symbols = generated.accepted.kernel().symbols;
  const auto given = [&](const char* name, int value) {
    return std::ranges::count(symbols, name, &ir::Symbol::name) > 0 ? fmt::format("{}={} ", name, value) : "";
  };
  std::vector<run::Prepared> launches;
  for (const auto& [n, rows, columns] : {std::tuple(0, 1, 1), {3, 2, 77}, {6, 17, 136}, {5, 3, 4}}) {
    try {
      launches.push_back(prepared_launch(
          generated, given("n", n) + given("M", rows) + given("N", columns) + given("pitch", columns + 3)));
    } catch (const UsageError&) {
      continue;
    }
  }
  return launches;
}

}  // namespace

TEST_CASE("emitted text agrees with the interpreter and with a reference") {
  check_all_cases(all_emitted(), shim_runner);
}

TEST_CASE("emitted pipelines agree with the interpreter and with a reference", "[pipelines]") {
  check_all_cases(emitted_pipelines(), shim_runner);
}

TEST_CASE("on an sm_90 GPU, emitted pipelines agree with the interpreter and with a reference", "[.][hopper]") {
  check_all_cases(emitted_pipelines(), gpu_runner());
}

TEST_CASE("on a GPU, emitted text agrees with the interpreter and with a reference", "[.][gpu]") {
  check_all_cases(all_emitted(), gpu_runner(), false);
}

TEST_CASE("on a GPU, generated kernels agree with the interpreter", "[.][gpu][generated]") {
  const Runner on_gpu = gpu_runner();
  int kernels = 0, launches = 0;
  const uint64_t first = setting("KVERIFY_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("KVERIFY_KERNELS", 50); ++seed) {
    const std::string source = generate(seed);
    if (source.find("= atomic_") != std::string::npos) continue;  // its results depend on the schedule
    INFO("seed " << seed << "\n" << source);
    try {
      const Emitted generated = {{}, proved_text(source)};
      for (const run::Prepared& launch : admitted_launches(generated)) {
        check_launch(generated, launch, on_gpu);
        ++launches;
      }
      ++kernels;
    } catch (const NotProved&) {
      continue;
    }
  }
  fmt::print("{} generated kernels ran on the GPU, in {} launches\n", kernels, launches);
  CHECK(launches > kernels);
}

TEST_CASE("every proved kernel of the corpus has a reference") {
  const std::vector<Case> cases = corpus_cases();
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/corpus")) {
    if (entry.path().extension() != ".kv" || contents(entry.path()).find("// expect: proved") == std::string::npos)
      continue;
    INFO(entry.path());
    CHECK(std::ranges::count(cases, entry.path().string(), &Case::path) == 1);
  }
}

}  // namespace kv::test
