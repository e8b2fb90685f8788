// The folders beside this file hold sources that state what is expected of them:
//   errors/     `//~ UNDERLINED :: MESSAGE :: HINT` after a line with an error; the last two are parts of the text
//   lowering/   `//= TEXT` must be in the IR's listing, in this order, and `//! TEXT` must be nowhere in it
//   behaviour/  kernels without arguments, whose assertions hold on the interpreter
//   faults/     kernels without arguments, each of which faults on a line of its own that ends in `//@ PROPERTY`
#include "language/frontend/frontend.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "base/io/files.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "language/syntax/parse.hpp"
#include "passes/listing/listing.hpp"
#include "support/catch.hpp"

namespace kv::frontend {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> sources_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".kv") paths.push_back(entry.path());
  }
  REQUIRE(!paths.empty());
  return paths;
}

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string underlined(const Sources& sources, const ir::Span& span) {
  const std::string_view line = sources.at(span.file).line(span.line);
  return std::string(first_code_points(line.substr(first_code_points(line, span.column - 1).size()), span.length));
}

std::string errors_text(const Compilation& compiled) {
  std::string text;
  for (const InputError& error : compiled.errors) {
    text += fmt::format("{}: {} :: {} :: {}\n", error.span.line, underlined(compiled.sources, error.span),
                        error.message, error.hint);
  }
  return text;
}

Compilation valid(Compilation compiled) {
  INFO(errors_text(compiled));
  REQUIRE(compiled.errors.empty());
  for (const ir::Kernel& kernel : compiled.kernels) REQUIRE_NOTHROW(ir::validate(kernel));
  REQUIRE(!compiled.kernels.empty());
  return compiled;
}

std::string listing_of(const Compilation& compiled) {
  INFO(errors_text(compiled));
  std::string text;
  for (const ir::Kernel& kernel : valid(compiled).kernels) text += listing::listing(kernel);
  return text;
}

std::string kernel_with(const std::string& body) {
  return "kernel k(inout Y: i32[N]) grid(1) block(32) {\n" + body + "\n}\n";
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

void check_refused(const std::string& source, std::string_view message, const Options& options = {},
                   const std::string& path = "k.kv") {
  const Compilation compiled = compile(path, source, options);
  INFO("wanted: " << message << "\n" << errors_text(compiled).substr(0, 600));
  REQUIRE(!compiled.errors.empty());
  CHECK(holds(compiled.errors.back().message, message));
  CHECK(compiled.kernels.empty());
}

struct Mark {
  int line = 0;  // of the code that it follows
  std::string text;
};

std::vector<Mark> marks_in(const std::string& source, std::string_view marker) {
  std::vector<Mark> marks;
  std::istringstream lines(source);
  int number = 0, code_line = 0;
  for (std::string line; std::getline(lines, line);) {
    const size_t at = line.find(marker);
    ++number;
    if (at == std::string::npos || line.find_first_not_of(' ') < at) code_line = number;
    if (at != std::string::npos) marks.push_back({code_line, line.substr(at + marker.size())});
  }
  return marks;
}

std::string take_field(std::string& fields) {
  const size_t end = fields.find(" :: ");
  std::string field = fields.substr(0, end);
  fields.erase(0, end == std::string::npos ? end : end + 4);
  return field;
}

class ScratchFolder {
 public:
  ScratchFolder() { fs::create_directories(root_ / "sub folder"); }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(root_, ignored);
  }
  std::string path(const std::string& name) const { return root_ / name; }
  void write(const std::string& name, const std::string& text) const { std::ofstream(root_ / name) << text; }

 private:
  fs::path root_ = fs::temp_directory_path() / fmt::format("kverify-frontend-{}", getpid());
};

}  // namespace

TEST_CASE("every corpus file compiles to valid IR") {
  for (const fs::path& path : sources_in("tests/corpus")) {
    INFO(path);
    if (holds(io::read_file(path), "input-error")) continue;
    CHECK(!listing_of(compile_file(path, {})).empty());
  }
}

TEST_CASE("a faulty source gives exactly the errors that it states") {
  for (const fs::path& path : sources_in("tests/frontend/errors")) {
    const Compilation compiled = compile_file(path, {});
    INFO(path << "\n" << errors_text(compiled));
    const std::vector<Mark> marks = marks_in(io::read_file(path), "//~ ");
    CHECK(marks.size() == compiled.errors.size());
    std::string unmet;
    for (Mark mark : marks) {
      const std::string place = take_field(mark.text), message = take_field(mark.text);
      const bool met = std::ranges::any_of(compiled.errors, [&](const InputError& error) {
        const std::string found = underlined(compiled.sources, error.span);
        return error.span.line == mark.line && (found == place || (found == " " && place == "_")) &&
               holds(error.message, message) && holds(error.hint, mark.text);
      });
      if (!met) unmet += fmt::format("{}: {}\n", mark.line, message);
    }
    INFO("unmet:\n" << unmet);
    CHECK(unmet.empty());
  }
}

TEST_CASE("a source lowers to the IR that it states") {
  for (const fs::path& path : sources_in("tests/frontend/lowering")) {
    INFO(path);
    const std::string listing = listing_of(compile_file(path, {})), source = io::read_file(path);
    std::string unmet;
    size_t position = 0;
    for (const Mark& mark : marks_in(source, "//= ")) {
      const size_t found = listing.find(mark.text, position);
      if (found == std::string::npos) unmet += "missing: " + mark.text + "\n";
      if (found != std::string::npos) position = found + mark.text.size();
    }
    for (const Mark& mark : marks_in(source, "//! ")) {
      if (holds(listing, mark.text)) unmet += "unwanted: " + mark.text + "\n";
    }
    INFO(listing << unmet);
    CHECK(unmet.empty());
  }
}

TEST_CASE("lowered kernels compute what their sources say") {
  for (const fs::path& path : sources_in("tests/frontend/behaviour")) {
    const Compilation compiled = compile_file(path, {});
    INFO(path << "\n" << errors_text(compiled));
    for (const ir::Kernel& kernel : valid(compiled).kernels) {
      interpreter::Launch launch;
      const interpreter::Result result = interpreter::run(kernel, launch, {.max_steps = 10'000'000});
      INFO(kernel.name << (result.fault ? fmt::format(":{}: {}", result.fault->span.line, result.fault->message) : ""));
      CHECK(result.status == interpreter::Status::Finished);
    }
  }
}

TEST_CASE("lowered kernels fault where their sources say") {
  for (const fs::path& path : sources_in("tests/frontend/faults")) {
    std::vector<std::string> expected, found;
    for (const Mark& mark : marks_in(io::read_file(path), "//@ ")) {
      expected.push_back(fmt::format("{}: {}", mark.line, mark.text));
    }
    for (const ir::Kernel& kernel : valid(compile_file(path, {})).kernels) {
      interpreter::Launch launch;
      const auto fault = interpreter::run(kernel, launch, {.max_steps = 100'000}).fault;
      found.push_back(fault ? fmt::format("{}: {}", fault->span.line, name(fault->property)) : kernel.name);
    }
    INFO(path);
    CHECK(found == expected);
  }
}

TEST_CASE("a window gets the cells that it covers, for any origin of any type") {
  for (int number = static_cast<int>(ir::Type::I8); number <= static_cast<int>(ir::Type::U64); ++number) {
    const auto type = static_cast<ir::Type>(number);
    for (const char* extent : {"3", "n + 1"}) {
      const std::string source = fmt::format(
          "kernel k(r: {}, n: i32, inout A: i32[{}]) grid(1) block(1) {{\n"
          "  shared s: i32[4];\n"
          "  for i in 0..3 {{ A[i] = i + 1; }}\n"
          "  load s from A[r] else -1;\n"
          "  assert forall e in 0..4: s[e] == (0 <= r + e && r + e < 3 ? r + e + 1 : -1);\n"
          "}}",
          ir::name(type), extent);
      const ir::Kernel kernel = valid(compile("k.kv", source, {})).kernels[0];
      const Integer lowest = ir::lowest(type), highest = ir::highest(type);
      for (const Integer& origin : std::vector<Integer>{lowest, lowest + 1, -2, 0, 2, highest - 2, highest}) {
        if (origin < lowest) continue;
        interpreter::Launch launch{.arguments = {{0, interpreter::from_integer(type, origin)},
                                                 {1, interpreter::from_integer(ir::Type::I32, 2)}}};
        launch.buffers[2].dense.resize(12);
        INFO(source << "\nwith r = " << origin);
        CHECK(interpreter::run(kernel, launch).status == interpreter::Status::Finished);
      }
    }
  }
}

TEST_CASE("folding agrees with the interpreter, and leaves faults for run time") {
  const std::vector<std::string> forms = {"a + b",
                                          "a - b",
                                          "a * b",
                                          "a / b",
                                          "a % b",
                                          "a << b",
                                          "a >> b",
                                          "a & b",
                                          "a | b",
                                          "a ^ b",
                                          "~a",
                                          "-a",
                                          "min(a, b)",
                                          "max(a, b)",
                                          "abs(a)",
                                          "ceil_div(a, b)",
                                          "T(i8(a))",
                                          "T(u16(a))",
                                          "T(a <= b)",
                                          "T(a != b)",
                                          "T(f32(a))",
                                          "wrapping_add(a, b)",
                                          "wrapping_sub(a, b)",
                                          "wrapping_mul(a, b)"};
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  int faults = 0;
  constexpr int kRounds = 1500;
  for (int round = 0; round < kRounds; ++round) {
    const auto type = static_cast<ir::Type>(static_cast<int>(ir::Type::I8) + random() % 8);
    const auto pick = [&] {
      const Integer near(static_cast<long>(random() % 9));
      const std::array<Integer, 4> choices = {ir::lowest(type) + near / 4, ir::highest(type) - near / 4, near * near,
                                              ir::is_signed(type) ? Integer(-near / 3) : near};
      return choices.at(random() % choices.size());
    };
    const Integer a = pick(), b = pick();
    const std::string& form = forms[random() % forms.size()];
    const auto outcome = [&](bool folded) {
      const std::string known = folded ? fmt::format("let a: T = {}; let b: T = {};", a.get_str(), b.get_str()) : "";
      const ir::Kernel kernel =
          valid(compile(
                    "k.kv",
                    fmt::format("kernel k<T: type = {}>(a: T, b: T, out Y: T[1]) grid(1) block(1) {{ {} Y[0] = {}; }}",
                                ir::name(type), known, form),
                    {}))
              .kernels[0];
      interpreter::Launch launch{
          .arguments = {{0, interpreter::from_integer(type, a)}, {1, interpreter::from_integer(type, b)}}};
      launch.buffers[2].dense.resize(ir::bytes(type));
      const bool faulted = interpreter::run(kernel, launch).status == interpreter::Status::Faulted;
      if (folded && !faulted && !holds(form, "f32")) CHECK(kernel.body.at(0).values.at(0).op == ir::Op::Constant);
      return faulted ? std::vector<uint8_t>() : launch.buffers[2].dense;
    };
    INFO(form << " in " << ir::name(type) << " with a = " << a << ", b = " << b);
    const std::vector<uint8_t> expected = outcome(false);
    CHECK(outcome(true) == expected);
    faults += expected.empty() ? 1 : 0;
  }
  CHECK(faults > kRounds / 20);
  CHECK(faults < kRounds / 2);
}

TEST_CASE("a file means the same however it is saved") {
  const std::string clean = io::read_file("tests/corpus/core/matmul.kv");
  const auto replaced = [&](char from, const std::string& to) {
    std::string text;
    for (const char byte : clean) text += byte == from ? to : std::string(1, byte);
    return text;
  };
  const std::string expected = listing_of(compile("k.kv", clean, {}));
  for (const std::string& variant : {replaced('\n', "\r\n"), replaced('\n', "\r"), replaced(' ', "\t"),
                                     "\xEF\xBB\xBF" + clean, "/* café ☕ 😀 */" + clean, clean + "// no line end"}) {
    CHECK(listing_of(compile("k.kv", variant, {})) == expected);
  }
  const Compilation accents = compile("k.kv", kernel_with("/* é😀 */ Y[0] = nope;"), {});
  CHECK(accents.errors.at(0).span == ir::Span{0, 2, 17, 4});

  check_refused(std::string("\xFF\xFEk\0", 4), "UTF-16");
  check_refused(std::string("k\0e\0", 4), "UTF-16");
  check_refused("// caf\xE9\n" + clean, "not valid UTF-8: byte 0xE9");
  check_refused("// \xED\xA0\x80\n" + clean, "not valid UTF-8");
  check_refused(kernel_with("Y[0] =\u00A01;"), "U+00A0");
  check_refused(clean + "/* open", "never closed");
  check_refused(clean.substr(0, clean.size() - 2), "end of the file");
  CHECK(compile("k.kv", "// ok\n// caf\xE9\n", {}).errors.at(0).span == ir::Span{0, 2, 7, 1});
  CHECK(holds(compile_file("no/such.kv", {}).errors.at(0).message, "no/such.kv"));
}

TEST_CASE("the syntax tree knows where bodies open and statements end") {
  const std::string source =
      "kernel k() /* { */ grid(1)\n"
      "  block(1) {\n"
      "  let x = 1 // ;\n"
      "    + 2;\n"
      "  if x > 0 { } /* } */ else if x < 0 {\n"
      "  } // else\n"
      "  else { sync; }\n"
      "}";
  std::vector<InputError> errors;
  const syntax::Kernel kernel = syntax::parse(source, 0, errors).value_or(syntax::File()).kernels.at(0);
  CHECK(kernel.brace == ir::Span{0, 2, 12, 1});
  CHECK(kernel.body.at(0).last == ir::Span{0, 4, 8, 1});
  CHECK(kernel.body.at(1).last == ir::Span{0, 7, 16, 1});
  CHECK(kernel.body.at(1).otherwise.at(0).last == kernel.body.at(1).last);
}

TEST_CASE("input past a limit is refused by name") {
  check_refused(std::string((1 << 20) + 1, ' '), "larger than the limit");
  check_refused(kernel_with("Y[0] = " + repeated("(", 20000) + "1;"), "nested deeper");
  check_refused(kernel_with(repeated("{", 20000)), "nested deeper");
  check_refused(repeated(";", 300001), "limit of 300000 tokens");
  check_refused(kernel_with(repeated("if N > 1 { } else ", 2000) + "{ }"), "nested deeper");
  check_refused(kernel_with("Y[0] = 1" + repeated(" + N", 5000) + ";"), "limit of 200 operators");
  check_refused(kernel_with("Y[0] = " + repeated("-", 5000) + "1;"), "limit of 200 operators");
  check_refused(kernel_with("Y[0] = " + repeated("N > 1 ? 1 : ", 2000) + "1;"), "limit of 200 operators");
  check_refused(kernel_with("assert " + repeated("forall i in 0..1: ", 2000) + "true;"), "limit of 200 operators");
  check_refused(kernel_with("Y[0" + repeated(", 0", 300) + "] = 1;"), "list is longer");
  check_refused(kernel_with("Y[0] = " + repeated("9", 300) + ";"), "limit of 255 characters");
  check_refused(kernel_with("Y[0] = " + repeated("9", 200) + ";"), "limit of 256 bits");
  check_refused(kernel_with(repeated("{ shared s: f32[1]; }", 300)), "limit of 256 slots");
  check_refused(kernel_with(repeated("Y[0] = nope;\n", 100)), "stopped after 20 errors");

  const auto chain = [](int length, const char* first, const char* next) {
    std::string text = first;
    for (int i = 1; i < length; ++i) text += fmt::format(fmt::runtime(next), i, i - 1);
    return text;
  };
  const char* leaf = "fn f0(x: i32) -> i32 { return x + 1; }\n";
  check_refused(chain(20, leaf, "fn f{0}(x: i32) -> i32 {{ return f{1}(x); }}\n") + kernel_with("Y[0] = f19(N);"),
                "limit of 16 helpers");
  const std::string fourfold = chain(15, leaf, "fn f{0}(x: i32) -> i32 {{ return f{1}(f{1}(f{1}(f{1}(x)))); }}\n");
  check_refused(fourfold + kernel_with("Y[0] = f14(N);"), "limit of 200000 operations");
  check_refused(fourfold + kernel_with("assert f14(N) > 0;"), "than the limit");
  check_refused(chain(60, "const C0 = sqrt(2.0);\n", "const C{0} = C{1} * C{1};\n") + kernel_with("let x = C59;"),
                "limit of 200000 operations");
  check_refused(chain(2000, "const C0 = 1;\n", "const C{0} = C{1};\n") + kernel_with("Y[0] = C1999;"),
                "limit of 300 levels");
  check_refused("fn f(x: i32) {" + repeated("if x == 1 { return; }", 3000) + "}" + kernel_with("f(N);"),
                "too many early returns");

  const auto loops = [](int depth, const std::string& inner) {
    return repeated("for i in 0..4 { while i > 9 { ", depth / 2) + inner + repeated("} }", depth / 2);
  };
  const std::string helper = "fn f() {" + loops(10, "") + "}";
  CHECK(compile("k.kv", helper + kernel_with(loops(10, "f(); f();") + loops(20, "")), {}).errors.empty());
  check_refused(kernel_with(loops(20, "for j in 0..N { }")), "limit of 20 loops");
  check_refused(helper + kernel_with(loops(10, "while N > 0 { f(); }")), "limit of 20 loops");

  // Unrolling has a budget instead of a limit.
  const std::string nest = repeated("for i in 0..32 { a[0] += 1; ", 12) + repeated("}", 12);
  CHECK(holds(listing_of(compile("k.kv", kernel_with("var a: i32[1] = 0; " + nest), {})), "for i"));
}

TEST_CASE("settings replace defaults of their own kind") {
  const std::string source =
      "kernel k<W = 8, H = W * 2, T: type = f16, S = 0.5, ON = true, U: u8 = 1>(out Y: T[H])\n"
      "  requires W % 4 == 0 grid(1) block(W) { Y[0] = ON ? S : 0.0; }\n"
      "kernel other(out Y: f32[1]) grid(1) block(1) { Y[0] = 0.0; }";
  const auto with = [](std::map<std::string, std::string> settings) {
    return Options{.only = "k", .settings = std::move(settings)};
  };
  const Compilation compiled = compile("k.kv", source, with({{"W", "0x10"}, {"T", "f64"}, {"S", "-2"}, {"X", "1"}}));
  CHECK(holds(listing_of(compiled), "k<W = 16, H = 32, T = f64, S = -2.0, ON = true, U = 1>"));
  CHECK(compiled.kernels.size() == 1);
  CHECK(compiled.settings_used == std::set<std::string>{"S", "T", "W"});
  check_refused(source, "`W` needs an integer, and it is given a float", with({{"W", "1.5"}}));
  check_refused(source, "`W` needs an integer, and it is given a type", with({{"W", "f32"}}));
  check_refused(source, "`--set W=big` does not give a number", with({{"W", "big"}}));
  check_refused(source, "`T` needs a type", with({{"T", "4"}}));
  check_refused(source, "`ON` needs bool", with({{"ON", "1"}}));
  check_refused(source, "300 does not fit in u8", with({{"U", "300"}}));
  check_refused(source, "no launch can meet `requires W % 4 == 0`", with({{"W", "6"}}));
}

TEST_CASE("what the target lacks is an input error, except in code that cannot run") {
  const Options turing{.target = ir::kTargets[0]};
  for (const char* body :
       {"shared s: i32[4]; copy_async s[0 +: 4] from Y[0 +: 4];", "commit;", "wait 0;",
        "shared s: bf16[1]; atomic_add(s[0], 1.0);", "var a: fragment<a, 16, 16, 16, bf16, row_major> = 0.0;",
        "var d: f32[4] = 0; var a: f16[8] = 0; mma(d, a, a[0 +: 4]);"}) {
    check_refused(kernel_with(body), "needs sm_80 or later, and the target is sm_75", turing);
    CHECK(!listing_of(compile("k.kv", kernel_with(body), {})).empty());
    CHECK(!listing_of(compile("k.kv", kernel_with(fmt::format("if false {{ {} }}", body)), turing)).empty());
  }
}

TEST_CASE("imports") {
  const ScratchFolder folder;
  const std::string main = folder.path("main.kv");
  folder.write("sub folder/a.kv",
               "import \"b.kv\"; const OWN = 1; fn seven() -> i32 { return SIX + OWN; }" + kernel_with(""));
  folder.write("sub folder/b.kv", "const SIX = 6;");
  folder.write("sub folder/c.kv", "const SIX = 60;");
  folder.write("loop.kv", "import \"main.kv\";");
  folder.write("broken.kv", "\nfn f() { nope(); }");
  folder.write("main.kv", "");
  const std::string both = R"(import "sub folder/a.kv"; import "sub folder/b.kv"; )";

  const Compilation compiled =
      compile(main, both + "const OWN = 100;" + kernel_with("Y[0] = seven() + SIX + OWN;"), {});
  CHECK(holds(listing_of(compiled), "Y[0] = 113;"));
  CHECK(compiled.kernels.size() == 1);
  CHECK(compiled.kernels[0].files == std::vector<std::string>{"main.kv", "a.kv", "b.kv"});

  const Options library{.library = folder.path("sub folder")};
  CHECK(holds(listing_of(compile("k.kv", "import \"a\";" + kernel_with("Y[0] = seven();"), library)), "Y[0] = 7;"));
  check_refused("import \"z\";", "the library has no `z`", library);
  check_refused("import \"loop.kv\";", "makes a cycle", {}, main);
  check_refused("import \"absent.kv\";", "there is no file", {}, main);
  check_refused(both + "import \"sub folder/c.kv\";" + kernel_with("Y[0] = SIX;"), "is declared in both", {}, main);
  CHECK(compile(main, "import \"broken.kv\";" + kernel_with("f();"), {}).errors.at(0).span == ir::Span{1, 2, 10, 4});

  folder.write("UPPER.KV", "const SIX = 66;");
  CHECK(holds(listing_of(compile(main, "import \"UPPER.KV\";" + kernel_with("Y[0] = SIX;"), {})), "Y[0] = 66;"));

  // A link is the same file, unless it imports from a folder of its own.
  folder.write("b.kv", "const SIX = 600;");
  fs::create_symlink(folder.path("sub folder/a.kv"), folder.path("a.kv"));
  fs::create_symlink(folder.path("sub folder/c.kv"), folder.path("c.kv"));
  folder.write("near.kv", "import \"a.kv\"; fn near() -> i32 { return seven(); }");
  folder.write("far.kv", "import \"sub folder/a.kv\"; fn far() -> i32 { return seven(); }");
  const std::string linked = R"(import "near.kv"; import "far.kv"; )" + kernel_with("Y[0] = near(); Y[1] = far();");
  CHECK(holds(listing_of(compile(main, linked, {})), "Y[0] = 601;"));
  CHECK(holds(listing_of(compile(main, linked, {})), "Y[1] = 7;"));
  const std::string twice = R"(import "c.kv"; import "sub folder/c.kv"; )" + kernel_with("Y[0] = SIX;");
  CHECK(holds(listing_of(compile(main, twice, {})), "Y[0] = 60;"));

  for (int i = 0; i < 260; ++i) folder.write(fmt::format("{}.kv", i), fmt::format("import \"{}.kv\";", i + 1));
  check_refused("import \"0.kv\";", "limit of 256 imports", {}, main);
}

TEST_CASE("slots give up 16-byte alignment only where it would not fit") {
  const auto second_offset = [](int bytes) {
    const std::string body = fmt::format("shared a: u8[1]; shared b: u8[{}];", bytes);
    return valid(compile("k.kv", kernel_with(body), {})).kernels[0].symbols.back().offset;
  };
  CHECK(second_offset(166912 - 16) == 16);
  CHECK(second_offset(166912 - 15) == 1);
}

}  // namespace kv::frontend
