// Generated host functions run natively, and each launch that they make must be one of those that were read.
#include <fmt/format.h>

#include <random>

#include "checker/ir/evaluate.hpp"
#include "compiled.hpp"
#include "rendering.hpp"
#include "support/setting.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

constexpr int kFunctions = 60;

// Natively, a line for each launch: the kernel, the parameters, the grid and the arguments. A fault ends the call.
constexpr const char* kPrelude = R"(
#ifdef __CUDACC__
#define KERNEL(k) __global__ void kernel##k(int, unsigned, long) {}
#define LAUNCH(k, grid, ...) kernel##k<<<unsigned(grid), 32>>>(__VA_ARGS__)
#else
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cmath>
#define KERNEL(k)
#define LAUNCH(k, grid, ...) [&](unsigned g, int p, unsigned q, long r) { \
  printf("%d %d %u %ld %d %u %d %u %ld\n", k, a, b, c, d, g, p, q, r); }(grid, __VA_ARGS__)
sigjmp_buf at_fault;
void try_all(void (*run)(int, unsigned, long, int)) {
  signal(SIGILL, [](int) { siglongjmp(at_fault, 1); });
  signal(SIGTRAP, [](int) { siglongjmp(at_fault, 1); });
  static const long values[] = {0, 1, 2, 3, 5, 8, 31, 100, 1000, -1, -7, 65537, 16777217, 2147483647, -2147483648, 5000000001};
  static unsigned seed = 1;
  const auto next = [] { return values[((seed = seed * 1103515245 + 12345) >> 16) % 16]; };
  for (static int i; ++i % 40 != 0;) if (!sigsetjmp(at_fault, 1)) run(next(), next(), next(), next());
}
#endif
template <class T> T least(const T& x, const T& y) { return y < x ? y : x; }
static void bump(int* p, int by) { if (by > 2) *p += by; }
)";

class HostWriter {
 public:
  explicit HostWriter(unsigned seed) : random_(seed) {}

  std::string function(int number) {
    number_ = number;
    const std::string body = statements(2);
    return fmt::format(
        "KERNEL({0})\nvoid run{0}(const int a, const unsigned b, const long c, const int d) {{\n"
        "int x = d, t[4] = {{1, a, 3, 4}}; unsigned y = 7; long z = 2;\n{1}{2}}}\n",
        number, body, launch());
  }

 private:
  unsigned below(size_t limit) { return random_() % limit; }
  std::string any(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

  // Each `@` becomes a number, each `#` a condition, and each `$` statements.
  std::string filled(const std::string& pattern, int depth) {
    std::string text;
    for (const char c : pattern) {
      text += c == '@' ? number(depth) : c == '#' ? condition() : c == '$' ? statements(depth) : std::string(1, c);
    }
    return text;
  }

  std::string number(int depth) {
    if (depth <= 0 || below(4) == 0) {
      // No literals: Clang folds their faults away before the native run could see them.
      return any({"a", "a", "b", "c", "d", "x", "y", "z", "t[1]", "t[2]"});
    }
    return filled(any({"(@ + @)",
                       "(@ - @)",
                       "(@ * @)",
                       "(@ / @)",
                       "(@ % @)",
                       "(@ + 255)",
                       "(@ - 1)",
                       "(@ * 4)",
                       "(@ * 8u)",
                       "(@ / 4)",
                       "(@ % 8)",
                       "(@ & 31)",
                       "(@ & ~15)",
                       "(@ | @)",
                       "(@ ^ @)",
                       "(~@)",
                       "(-@)",
                       "(@ << 3)",
                       "(@ >> 2)",
                       "(@ << (@ & 7))",
                       "(@ >> @)",
                       "int(@)",
                       "unsigned(@)",
                       "(short(@) + 0)",
                       "long(@)",
                       "(unsigned long)@",
                       "least<int>(@, @)",
                       "least<unsigned>(@, 32)",
                       "(# ? @ : @)",
                       "(# ? 64 : @)",
                       "int(#)",
                       "t[@ & 3]",
                       "long(ceil(float(int(@)) / 8))"}),
                  depth - 1);
  }

  std::string condition() {
    return filled(any({"@ < @", "@ <= 8", "@ > 0", "@ == 3", "@ != @", "@ % 4 == 0", "@ >= @", "(@ > 1 && @ < 100)",
                       "(@ == 0 || @ > 5)"}),
                  static_cast<int>(below(2)));
  }

  std::string launch() { return filled(fmt::format("LAUNCH({}, @, @, @, @);\n", number_), 2); }

  std::string statements(int depth) {
    std::string text;
    for (unsigned count = 1 + below(3); count > 0; --count) {
      if (below(6) == 0) {
        text += launch();
      } else if (depth <= 0 || below(2) == 0) {
        text += filled(any({"x = @;", "y = @;", "z = @;", "t[2] = @;", "t[@ & 3] = @;", "bump(&x, @);",
                            "bump(# ? &x : t + 1, @);", "if (#) return;"}) +
                           "\n",
                       1);
      } else {
        text += filled(
            any({"if (#) {\n$}", "if (#) {\n$} else {\n$}", "for (int i = 0; i < 2; ++i) {\n$if (#) break;\nz += i;}",
                 "for (int i = 1; i < (a & 7); i += 2) {\nx = i;\n$}",
                 "switch (@) { case 1: $break; case 3: $default: $}"}) +
                "\n",
            depth - 1);
      }
    }
    return text;
  }

  std::mt19937 random_;
  int number_ = 0;
};

struct Observed {
  std::map<std::string, Integer> parameters;
  Integer grid;
  std::array<Integer, 3> arguments;
};

// Only what the parameters decide is compared, and counted in `compared`.
bool covers(const lifted::Launch& launch, const Observed& observed, int& compared) {
  struct OtherUnknown {};
  const ir::Kernel kernel{.symbols = launch.unknowns};
  ir::Evaluator evaluator(kernel, [&](ir::SymbolId id, const std::vector<Integer>&) {
    const auto found = observed.parameters.find(kernel.symbols[id].name);
    if (found == observed.parameters.end()) throw OtherUnknown{};
    return ir::wrapped(found->second, kernel.symbols[id].type);
  });
  int values = 0;
  const auto gives = [&](const ir::Expr& expr, const Integer& wanted, ir::Type type) {
    try {
      const Integer value = evaluator.value(expr);
      values += type == ir::Type::Bool ? 0 : 1;
      return (type == ir::Type::Bool ? value : ir::wrapped(value, type)) == wanted;
    } catch (const OtherUnknown&) {
      return true;
    }
  };
  const auto holds = [&](const ir::Expr& expr) { return gives(expr, 1, ir::Type::Bool); };
  const bool is_covered = std::ranges::all_of(launch.defined, holds) && std::ranges::all_of(launch.conditions, holds) &&
                          gives(launch.grid[0], observed.grid, ir::Type::U32) &&
                          gives(launch.numbers.at({0}), observed.arguments[0], ir::Type::I32) &&
                          gives(launch.numbers.at({1}), observed.arguments[1], ir::Type::U32) &&
                          gives(launch.numbers.at({2}), observed.arguments[2], ir::Type::I64);
  if (is_covered) compared += values;
  return is_covered;
}

TEST_CASE("the launches that are read cover those that generated hosts make") {
  const auto toolchain = find_toolchain();
  if (!toolchain) return;
  const unsigned seed = setting("KVERIFY_SEED", 1);
  HostWriter writer(seed);
  std::vector<std::string> functions;
  std::string source = kPrelude, calls;
  for (int number = 0; number < kFunctions; ++number) {
    source += functions.emplace_back(writer.function(number));
    calls += fmt::format("try_all(run{});\n", number);
  }
  const Workspace workspace;
  workspace.write("hosts.cu", source + "#ifndef __CUDACC__\nint main() {\n" + calls + "}\n#endif\n");
  const std::string clang = toolchain->command(importer::Side::Host, {}, "c++17").front();
  const Execution native = workspace.run(
      shell_word(clang) +
      " -w -Wno-c++11-narrowing -x c++ hosts.cu -o hosts -lm -fsanitize-trap=all "
      "-fsanitize=signed-integer-overflow,integer-divide-by-zero,shift-exponent,float-cast-overflow && ./hosts");
  REQUIRE(native.err.empty());
  const UsesByName found = launches_in(workspace / "hosts.cu", *toolchain);
  for (const auto& entry : found) CHECK_NOTHROW(rendered(entry.second));

  int launches = 0, compared = 0;
  std::istringstream lines(native.out);
  for (std::string line; std::getline(lines, line); ++launches) {
    std::istringstream words(line);
    Observed observed;
    int number = 0;
    words >> number;
    for (const char* name : {"a", "b", "c", "d"}) words >> observed.parameters[name];
    words >> observed.grid;
    for (Integer& argument : observed.arguments) words >> argument;
    const auto uses = found.find(fmt::format("kernel{}", number));
    const auto is_covering = [&](const lifted::Launch& launch) { return covers(launch, observed, compared); };
    if (uses != found.end() && std::ranges::any_of(uses->second.launches, is_covering)) continue;
    CAPTURE(seed, line, functions[number]);
    FAIL(fmt::format("not among:\n{}",
                     fmt::join(uses == found.end() ? std::vector<std::string>() : rendered(uses->second), "\n")));
  }
  CHECK(launches > 1000);
  CHECK(compared > 2 * launches);
}

}  // namespace
}  // namespace kv::test
