// Random C++ computes the same on the CPU shim as, once imported, on the interpreter. docs/testing.md says how to run
// more.
#include <dlfcn.h>
#include <fmt/format.h>

#include <random>

#include "cuda/shim/machine.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "generator.hpp"
#include "importing.hpp"
#include "support/setting.hpp"

namespace kv::test {
namespace {

constexpr uint64_t kKernelsInAFile = 20;

// Undefined behaviour, which would be the generator's fault, stops the test with SIGILL.
// Without -frounding-math, GCC 12 takes `0.0f - i` to be -0.0 for the integer 0.
constexpr const char* kSanitisedLibrary =
    "-std=c++20 -shared -fPIC -ffp-contract=off -frounding-math -w "
    "-fsanitize=shift,signed-integer-overflow,integer-divide-by-zero,"
    "alignment,bounds,bool,float-cast-overflow -fsanitize-undefined-trap-on-error";

using Buffers = std::map<std::string, std::vector<uint8_t>>;

class ShimLibrary {
 public:
  explicit ShimLibrary(const std::string& text) {
    const Workspace folder;
    folder.write("all.cpp", text);
    const Execution compiled =
        folder.run(fmt::format("{} {} -include {} all.cpp -o all.so", shell_word(KVERIFY_HOST_COMPILER),
                               kSanitisedLibrary, shell_word(std::filesystem::absolute("tests/cuda/shim/cuda.hpp"))));
    INFO(compiled.err);
    REQUIRE(compiled.status == 0);
    library_.reset(dlopen((folder / "all.so").c_str(), RTLD_NOW));
    REQUIRE(library_ != nullptr);
  }

  void run(const std::string& name, Buffers& buffers, int n) const {
    const auto kernel =
        reinterpret_cast<void (*)(void*, void*, void*, void*, void*, int)>(dlsym(library_.get(), name.c_str()));
    const auto at = [&](const char* buffer) { return buffers.at(buffer).data(); };
    const std::function<void()> thread = [&] {
      kernel(at("words"), at("reals"), at("hashes"), at("cells"), at("totals"), n);
    };
    const auto enter = [](const void* closure) { (*static_cast<const std::function<void()>*>(closure))(); };
    REQUIRE(shim::launch({kGeneratedBlocks, kGeneratedThreads}, enter, &thread) == 0);
  }

 private:
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
};

// Small numbers, edges and noise.
Buffers random_buffers(uint64_t seed) {
  constexpr std::array<uint32_t, 8> kEdges = {0x7f,       0x80,       0xffff,     0x8000,
                                              0x7fffffff, 0x80000000, 0xffffffff, 0xfffffffb};
  std::mt19937_64 random(seed);
  Buffers buffers;
  constexpr int kThreads = kGeneratedBlocks * kGeneratedThreads;
  for (const auto& [name, words] : std::map<std::string, int>{
           {"words", 256}, {"reals", 64}, {"hashes", 16 * kThreads}, {"cells", 4 * kThreads}, {"totals", 8}}) {
    for (int i = 0; i < words; ++i) {
      const uint64_t kind = random() % 3, noise = random();
      const uint64_t word = name == "reals" ? ir::float_bits(ir::Type::F32, static_cast<double>(noise % 4001) / 7 - 200)
                            : kind == 0     ? noise % 9
                            : kind == 1     ? kEdges.at(noise % kEdges.size())
                                            : noise;
      for (int byte = 0; byte < 4; ++byte) buffers[name].push_back(word >> 8 * byte);
    }
  }
  return buffers;
}

// The first difference, or nothing.
std::string disagreement(const ShimLibrary& library, const imported::Bound& bound, uint64_t seed) {
  const ir::Kernel& kernel = bound.kernel;
  const int n = static_cast<int>(seed % 7);
  Buffers wanted = random_buffers(seed);
  interpreter::Launch launch;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space == ir::Space::Scalar) launch.arguments[id] = symbol.name == "n" ? n : 0;
    if (symbol.space == ir::Space::Buffer && wanted.contains(symbol.name))
      launch.buffers[id].dense = wanted[symbol.name];
  }
  library.run(kernel.name, wanted, n);
  const interpreter::Result result = interpreter::run(kernel, launch, {.max_steps = 2'000'000'000, .describe = false});
  if (result.fault) return fmt::format("line {}: {}", result.fault->span.line, result.fault->message);
  if (result.status != interpreter::Status::Finished) return "it does not finish";
  for (const auto& [id, contents] : launch.buffers) {
    const std::string& name = kernel.symbols[id].name;
    // Cells have one sign, so with a signed minimum and an unsigned maximum the importer calls the values unknown.
    if (name == "totals" && bound.has_arbitrary_values) continue;
    const auto found = std::ranges::mismatch(contents.dense, wanted.at(name)).in1;
    if (found != contents.dense.end())
      return fmt::format("`{}` differs at byte {}", name, found - contents.dense.begin());
  }
  return "";
}

// specs/import.md has this limit. A lambda that copies pointers meets it, if it also chooses among its other copies.
bool mixes_pointers_and_numbers(const Diagnostic& obstacle) {
  return obstacle.message.ends_with("memory that holds both pointers and numbers at one place");
}

// Gives the number of kernels that were compared.
uint64_t check_file(const std::string& file, const std::string& text, size_t count, bool is_for_races) {
  const ShimLibrary library(text);
  const std::map<std::string, imported::Kernel> kernels =
      import_text(file, text, is_for_races ? std::set{Property::Race, Property::Barrier} : std::set<Property>{});
  CHECK(kernels.size() == count);
  uint64_t compared = 0;
  for (const auto& [name, kernel] : kernels) {
    INFO(name << " in " << file << ", which KVERIFY_KEEP=FOLDER keeps");
    const imported::Bound bound = imported::bind(kernel, {.is_for_reading = true});
    if (bound.obstacle && mixes_pointers_and_numbers(*bound.obstacle)) continue;
    ++compared;
    std::string problem = bound.obstacle ? account(*bound.obstacle) : "";
    for (uint64_t inputs = 0; inputs < 3 && problem.empty(); ++inputs) problem = disagreement(library, bound, inputs);
    CHECK_THAT(problem, Catch::Matchers::Equals(""));
  }
  return compared;
}

TEST_CASE("generated C++ gives the same results on the shim and on the interpreter", "[generated]") {
  const uint64_t first = setting("KVERIFY_SEED", 0), end = first + setting("KVERIFY_KERNELS", 2 * kKernelsInAFile);
  uint64_t compared = 0;
  for (uint64_t start = first; start < end; start += kKernelsInAFile) {
    const uint64_t count = std::min(kKernelsInAFile, end - start);
    std::string text = contents("tests/import_agreement/prelude.cuh");
    for (uint64_t seed = start; seed < start + count; ++seed) text += "\n" + generate_cuda(seed);
    // What `--only` assumes changes the translation, but not the results of a kernel with no faults.
    compared += check_file(fmt::format("generated_{}.cu", start), text, count, start / kKernelsInAFile % 2 == 1);
  }
  fmt::print("{} of {} generated kernels were translated and compared\n", compared, end - first);
  CHECK(compared >= (end - first) * 85 / 100);
}

// For cutting a kept file down to its cause.
TEST_CASE("the one kernel in the file KVERIFY_FILE gives the same results", "[.][file]") {
  const char* path = std::getenv("KVERIFY_FILE");
  REQUIRE(path != nullptr);
  CHECK(check_file("one.cu", contents(path), 1, GENERATE(false, true)) == 1);
}

}  // namespace
}  // namespace kv::test
