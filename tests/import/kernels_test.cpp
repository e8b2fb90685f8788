// The kernels of kernels/: their verdicts, those of their twins, and what they compute.
#include <dlfcn.h>
#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <random>

#include "cuda/shim/machine.hpp"
#include "driver/pipeline/imported.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

const std::array<std::string, 6> kFiles = {"elementwise", "inference", "meaning", "reductions", "scans", "tiles"};

std::string path_of(const std::string& file) { return "tests/import/kernels/" + file + ".cu"; }

struct Imported {
  imported::Import whole;
  frontend::Compilation compilation;  // with the bound kernels

  Imported(const std::string& file, const imported::Options& options)
      : whole(imported::import_file(path_of(file), {}, options)), compilation{.sources = whole.sources} {
    for (const InputError& error : whole.errors) FAIL(error.message);
    for (const imported::Kernel& kernel : whole.kernels) {
      imported::Bound bound = imported::bind(kernel, {.is_for_reading = true});
      if (bound.obstacle) FAIL(bound.obstacle->message);
      compilation.kernels.push_back(std::move(bound.kernel));
    }
  }

  // What follows `label` in the last comment before the kernel that says how to run it.
  std::string note(const ir::Kernel& kernel, const std::string& label) const {
    int line = kernel.span.line;
    while (compilation.sources[0].line(line).find("run:") == std::string::npos) --line;
    const std::string text(compilation.sources[0].line(line));
    const size_t start = text.find(label);
    return start == std::string::npos ? ""
                                      : text.substr(start + label.size(), text.find(';', start) - start - label.size());
  }

  KernelResult verdict(size_t index, const std::set<Property>& only) const {
    return pipeline::verify(whole.kernels[index], {.only = only}).result;
  }
};

std::string cuda_name(const ir::Kernel& kernel, const std::string& source) {
  const size_t start = source.find("void " + kernel.name + "<");
  return start == std::string::npos ? kernel.name : source.substr(start + 5, source.find('(', start) - start - 5);
}

void* compile_originals(const std::string& file, const Imported& imported) {
  const Workspace folder;
  for (const char* header : {"cuda_runtime.h", "cuda_fp16.h", "cooperative_groups.h"}) folder.write(header, "");
  std::string text = fmt::format("#include \"{}\"\n#include \"{}\"\n",
                                 std::filesystem::absolute("tests/import/more_shim.cuh").string(),
                                 std::filesystem::absolute(path_of(file)).string());
  for (const ir::Kernel& kernel : imported.compilation.kernels) {
    text += fmt::format(
        "extern \"C\" int run_{}(const shim::Launch* launch, const uint64_t* buffers, const uint64_t* scalars) {{\n"
        "  return launch_original({}, launch, buffers, scalars);\n}}\n",
        kernel.name, cuda_name(kernel, imported.compilation.sources[0].text));
  }
  folder.write("all.cpp", text);
  const Execution compiled = folder.run(shell_word(KVERIFY_HOST_COMPILER) +
                                        " -std=c++20 -shared -fPIC -ffp-contract=off -w -I . all.cpp -o all.so");
  INFO(compiled.err);
  REQUIRE(compiled.status == 0);
  void* const library = dlopen((folder / "all.so").c_str(), RTLD_NOW);
  REQUIRE(library != nullptr);
  return library;
}

interpreter::Launch sample_launch(const ir::Kernel& kernel, const std::string& arguments) {
  std::mt19937 random(1);
  const auto sample = [&](ir::Type type) {
    return is_float(type) ? ir::float_bits(type, static_cast<double>(random() % 33) / 8 - 2) : random() % 120;
  };
  interpreter::Launch launch;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space != ir::Space::Size && symbol.space != ir::Space::Scalar) continue;
    const size_t stated = arguments.find(" " + symbol.name + "=");
    launch.arguments[id] = stated == std::string::npos ? sample(symbol.type)
                                                       : std::stoul(arguments.substr(stated + symbol.name.size() + 2));
  }
  for (const auto& [id, shape] : interpreter::admit(kernel, launch, {.check_contents = false}).geometry.buffers) {
    const ir::Type type = kernel.symbols[id].type;
    std::vector<uint8_t>& bytes = launch.buffers[id].dense;
    for (int64_t cell = 0; cell < shape.span; ++cell) {
      const uint64_t bits = sample(type);
      for (int byte = 0; byte < ir::bytes(type); ++byte) bytes.push_back(bits >> (8 * byte));
    }
  }
  return launch;
}

void run_original(void* library, const ir::Kernel& kernel, interpreter::Launch& launch) {
  const interpreter::Geometry geometry = interpreter::admit(kernel, launch).geometry;
  const auto extents = [](const interpreter::Dim3& axes) { return dim3(axes[0], axes[1], axes[2]); };
  const shim::Launch configuration{extents(geometry.grid), extents(geometry.block)};
  std::vector<uint64_t> buffers, scalars;
  for (auto& [id, contents] : launch.buffers) {
    buffers.push_back(reinterpret_cast<uintptr_t>(contents.dense.data()));
    if (kernel.symbols[id].name == "taps")
      std::memcpy(dlsym(library, "taps"), contents.dense.data(), contents.dense.size());
  }
  for (const auto& [id, bits] : launch.arguments) {
    if (kernel.symbols[id].space == ir::Space::Scalar) scalars.push_back(bits);
  }
  using Runner = int (*)(const shim::Launch*, const uint64_t*, const uint64_t*);
  const auto run = reinterpret_cast<Runner>(dlsym(library, ("run_" + kernel.name).c_str()));
  REQUIRE(run(&configuration, buffers.data(), scalars.data()) == 0);
}

// Maths libraries may round differently, so a kernel that calls one gets some slack.
void require_same_results(const ir::Kernel& kernel, const interpreter::Launch& a, const interpreter::Launch& b,
                          bool is_exact) {
  for (const auto& [id, contents] : a.buffers) {
    const ir::Type type = kernel.symbols[id].type;
    for (int64_t cell = 0; cell < std::ssize(contents.dense) / ir::bytes(type); ++cell) {
      const uint64_t first = contents.at(type, cell), second = b.buffers.at(id).at(type, cell);
      if (first == second) continue;
      const bool is_close =
          !is_exact && is_float(type) && std::abs(ir::float_value(type, first) - ir::float_value(type, second)) < 1e-5;
      if (!is_close) FAIL(fmt::format("{}[{}]: {:#x} is not {:#x}", kernel.symbols[id].name, cell, first, second));
    }
  }
}

}  // namespace

TEST_CASE("each kernel is proved under its contract") {
  size_t count = 0;
  for (const std::string& file : kFiles) {
    const Imported imported(file, {});
    for (size_t i = 0; i < imported.compilation.kernels.size() && file != "meaning"; ++i, ++count) {
      const KernelResult result = imported.verdict(i, {});
      INFO(result.name << ": " << (result.findings.empty() ? "" : result.findings[0].message));
      CHECK(result.verdict == Verdict::Proved);
    }
  }
  CHECK(count >= 40);
}

TEST_CASE("each twin is refuted for its property, at a line of the CUDA file") {
  for (const std::string& file : kFiles) {
    const Imported imported(file, {.definitions = {"FAULTY"}});
    for (size_t i = 0; i < imported.compilation.kernels.size(); ++i) {
      const std::string property = imported.note(imported.compilation.kernels[i], "twin: ");
      if (property.empty()) continue;
      const KernelResult result = imported.verdict(i, {});
      INFO(result.name << ": " << (result.findings.empty() ? "" : result.findings[0].message));
      CHECK(result.verdict == Verdict::Refuted);
      const auto found =
          std::ranges::find(result.findings, property, [](const Diagnostic& each) { return name(each.code); });
      CHECK((found != result.findings.end() && !imported.compilation.sources[0].line(found->span().line).empty()));
    }
  }
}

TEST_CASE("the original on the shim and the translation on the interpreter give the same results") {
  for (const std::string& file : kFiles) {
    const Imported whole(file, {}), for_races(file, {.only = {Property::Race, Property::Barrier}});
    void* const library = compile_originals(file, whole);
    for (const Imported* imported : {&whole, &for_races}) {
      for (size_t i = 0; i < imported->compilation.kernels.size(); ++i) {
        const ir::Kernel& kernel = imported->compilation.kernels[i];
        INFO(kernel.name);
        interpreter::Launch original = sample_launch(kernel, imported->note(kernel, "run:")), translated = original;
        const interpreter::Result result = interpreter::run(kernel, translated);
        INFO((result.fault ? result.fault->message : result.refusal ? result.refusal->message : ""));
        REQUIRE(result.status == interpreter::Status::Finished);
        run_original(library, kernel, original);
        require_same_results(kernel, original, translated, file != "inference");
      }
    }
  }
}

}  // namespace kv::test
