// Choosing kernels, compilation databases, and headers that several files include.
#include "cli/reports.hpp"
#include "driver/batch/compile_flags.hpp"

namespace kv::test {
namespace {

const std::string kForRaces = " --only race --grid 1 --block 8";

// It races if STEP is 0.
const std::string kSteppedCuda = "__global__ void step(float* y) { y[threadIdx.x * STEP] = 1; }\n";

batch::CompileCommand command_of(const std::string& line) {
  return batch::read_command(batch::split_words(line), "/project", true);
}

nlohmann::json database_entry(const Workspace& folder, const std::string& file, const std::string& flags) {
  return {{"directory", (folder / "build").string()}, {"file", "../" + file}, {"command", "nvcc -c " + flags}};
}

void write_database(const Workspace& folder, const std::vector<nlohmann::json>& entries) {
  folder.write("build/compile_commands.json", nlohmann::json(entries).dump());
}

}  // namespace

TEST_CASE("project: --kernel repeats, and takes the names that reports print") {
  const Workspace folder;
  folder.write("k.kv", kSafe + kRacy + kMalformed);
  CHECK(verdicts(report_of(folder, "k.kv --kernel reverse --kernel fill --kernel 'fill<W=32>'", 1)) ==
        Names{"k.kv fill proved", "k.kv reverse refuted"});
  const nlohmann::json kernels = report_of(folder, "k.kv --set W=8,16 --kernel 'fill<W = 16>'", 0)["kernels"];
  REQUIRE(kernels.size() == 1);
  CHECK(kernels[0]["settings"]["W"] == "16");
  const nlohmann::json errors = report_of(folder, "k.kv --kernel fill --kernel 'fill<W = 8>' --kernel x", 2)["errors"];
  REQUIRE(errors.size() == 2);
  CHECK(errors[0]["message"] == "found no kernel named `fill<W = 8>`");
  CHECK(errors[1]["message"] == "found no kernel named `x`");
}

TEST_CASE("project: --kernel finds overloads and instances, each in its own header", "[needs-importer]") {
  const Workspace folder;
  if (!reads_cuda()) return;
  folder.write("a.cuh", "template <int STEP>\n" + kSteppedCuda);
  folder.write("b.cuh", kRacyCuda + "__global__ void clash(int* y) { y[threadIdx.x] = 1; }\n");
  folder.write("k.cu",
               "#include \"a.cuh\"\n#include \"b.cuh\"\n"
               "void host(float* y) { step<0><<<1, 8>>>(y); step<1><<<1, 8>>>(y); }\n");
  const nlohmann::json report = report_of(folder, "k.cu --kernel clash_2 --kernel 'step<STEP = 0>'" + kForRaces, 1);
  REQUIRE(verdicts(report) == Names{"b.cuh clash_2 proved", "a.cuh step refuted"});
  CHECK(report["kernels"][1]["findings"][0]["file"] == "a.cuh");
}

TEST_CASE("project: a compile command is read as its compiler reads it") {
  const auto [line, flags] = GENERATE(table<std::string, std::string>({
      {"nvcc -Ia,b --include-path=/c -I ../d", "-I/project/a -I/project/b -I/c -I/d"},
      {"clang++ -Ia,b -DA=1,2", "-I/project/a,b -DA=1,2"},
      {"ccache /bin/nvcc --define-macro A=1,B -D=C '-DD=1\\,2' '-DE=\"1,2\"'", "-DA=1 -DB -DC -DD=1,2 -DE=\"1,2\""},
      {"nvcc -isystem=s -I\"a b\" -Is -Xcompiler -Ih", "-I/project/h -I/project/a b -I/project/s"},
      {"clang++ -idirafter z -isystems -Xclang -I -Xclang a", "-I/project/a -I/project/s -I/project/z"},
      {"clang++ -DA -DB=1 -UA -DB=2 -Wp,-DC,-DD -U__CUDA_NO_HALF_OPERATORS__", "-DB=2 -DC -DD"},
      {"nvcc -DA -UA -Xcompiler=-DB,-DC -UB", "-DA -DC"},
      {"nvcc -Xptxas -Dx -o -Dy -Xcompiler '-fPIC -DA' -rdc=true", "-DA -D__CUDACC_RDC__"},
      {"nvcc --generate-code=arch=compute_90,code=[compute_90,sm_90]", "--arch sm_90"},
  }));
  INFO(line);
  const batch::CompileCommand command = command_of(line);
  REQUIRE(command.builds.size() == 1);
  CHECK(command.builds[0].refusal.empty());
  CHECK(command.builds[0].text() == flags);
  CHECK(command.notes.empty());
}

TEST_CASE("project: no flag that changes the code's meaning is dropped in silence") {
  for (const std::string flag : {"-include", "--pre-include=a.h", "-imacros", "-funsigned-char", "-U__CUDA_ARCH__"}) {
    CHECK_HOLDS(command_of("nvcc " + flag + " a.h").builds.at(0).refusal, "compiled with `" + flag + "`");
  }
  CHECK_HOLDS(command_of("nvcc -Xcompiler -include,a.h").builds.at(0).refusal, "`-include`");
  CHECK_HOLDS(command_of("nvcc @absent.rsp").builds.at(0).refusal, "absent.rsp");
  CHECK_HOLDS(command_of("nvcc -I").builds.at(0).refusal, "needs a value");
  for (const std::string value : {"-std=c++20", "-arch=sm_52", "-arch=sm_90a"}) {
    const batch::CompileCommand command = command_of("nvcc " + value);
    REQUIRE(command.notes.size() == 1);
    CHECK_HOLDS(*command.notes.begin(), value.substr(value.find('=') + 1));
  }
}

TEST_CASE("project: -p gives each file its flags", "[needs-importer]") {
  const Workspace folder;
  if (!reads_cuda()) return;
  folder.write("src/k.cu", "#include <step.h>\n" + kSteppedCuda);
  folder.write("my headers/step.h", "#define STEP WIDTH\n");
  folder.write("build/includes.rsp", "-I\"../my headers\"\r\n");
  const std::string flags = "--options-file includes.rsp -DWIDTH=";
  const nlohmann::json safe = database_entry(folder, "src/k.cu", flags + "1");
  SECTION("with no path, for the CUDA files that it lists") {
    folder.write("vendor/deep/k.cu", kRacyCuda);
    const nlohmann::json racy = {
        {"directory", "."}, {"file", "../src/k.cu"}, {"arguments", {"clang++", "@includes.rsp", "-D", "WIDTH=0"}}};
    write_database(folder,
                   {safe, racy, safe, database_entry(folder, "vendor/deep/k.cu", ""),
                    database_entry(folder, "host.cpp", "-include a.h"), database_entry(folder, "x.cpp", "-x cu")});
    const nlohmann::json report = report_of(folder, "-p build --exclude vendor" + kForRaces, 1);
    REQUIRE(verdicts(report) == Names{"src/k.cu step refuted", "src/k.cu step proved"});
    CHECK(report["kernels"][0]["flags"] == "-Imy headers -DWIDTH=0");
    CHECK(passed_over(report) == Names{"vendor excluded"});
    CHECK_HOLDS(report["notes"].at(0).value("message", ""), "`x.cpp` is compiled as CUDA, but is not verified");
  }
  SECTION("under those of the command line") {
    write_database(folder, {database_entry(folder, "src/k.cu", flags + "1 -arch=sm_90")});
    const std::string arguments = "src -p build/compile_commands.json" + kForRaces;
    CHECK(report_of(folder, arguments, 0)["kernels"][0]["arch"] == "sm_90");
    CHECK(report_of(folder, arguments + " -D WIDTH=0 --arch sm_75", 1)["kernels"][0]["arch"] == "sm_75");
  }
  SECTION("or an error") {
    folder.write("build/loop.rsp", "@loop.rsp");
    write_database(
        folder, {database_entry(folder, "src/k.cu", "-include a.h"), database_entry(folder, "src/k.cu", "@loop.rsp")});
    const nlohmann::json report = report_of(folder, "-p build" + kForRaces, 2);
    CHECK(verdicts(report).empty());
    CHECK_HOLDS(report["errors"].at(0).value("message", ""), "`-include`");
    CHECK_HOLDS(report["errors"].at(1).value("message", ""), "more than 64 files of options");
    CHECK_HOLDS(folder.run("kverify -p build --html build/loop.rsp").err, "which this run reads");
    CHECK_HOLDS(folder.run("kverify -p build/loop.rsp").err, "is not a compilation database");
  }
}

TEST_CASE("project: a header's kernel is reported there, once for each result", "[needs-importer]") {
  const Workspace folder;
  if (!reads_cuda()) return;
  folder.write("k.cuh", kSteppedCuda);
  folder.write("a.cu", "#define STEP 0\n#include \"k.cuh\"\n");
  folder.write("deep/b.cu", "#define STEP 0\n#include \"../k.cuh\"\n");
  folder.write("deep/c.cu", "#define STEP 1\n#include \"../k.cuh\"\n");
  const nlohmann::json report = report_of(folder, ". --report text=text" + kForRaces, 1);
  REQUIRE(verdicts(report) == Names{"k.cuh step refuted", "k.cuh step proved"});
  CHECK(report["kernels"][0]["input"] == "a.cu");
  CHECK(report["kernels"][1]["input"] == "deep/c.cu");
  CHECK_HOLDS(folder.read("text"), "refuted: step (k.cuh:1)\n  included by a.cu\n");
  CHECK(verdicts(report_of(folder, ". --shard 2/2" + kForRaces, 0)).empty());
}

TEST_CASE("project: a note is printed once", "[needs-importer]") {
  const Workspace folder;
  if (!reads_cuda()) return;
  folder.write("k.cuh", "// kverify: requires n > LEAST\n__global__ void idle(int n) {}\n");
  folder.write("a.cu", "#define LEAST 1\n#include \"k.cuh\"\n");
  folder.write("b.cu", "#define LEAST 2\n#include \"k.cuh\"\n");
  for (const std::string format : {"text", "github"}) {
    const std::string out = folder.run("kverify . --only race --format " + format).out;
    CHECK_HOLDS(out, "2 kernels in 2 files");
    CHECK_HOLDS(out, "nothing launches");
    CHECK(out.find("nothing launches") == out.rfind("nothing launches"));
  }
}

}  // namespace kv::test
