// Which files the gate takes.
#include "cli/reports.hpp"
#include "driver/batch/glob.hpp"

namespace kv::test {

TEST_CASE("a folder is searched in any letter case, and all that is passed over is counted") {
  const Workspace folder;
  folder.write("a.kv", kSafe);
  folder.write("BAD.KV", kRacy);
  for (const char* name : {".hidden/k.kv", ".k.kv", "vendor/k.kv", "deep/k_old.kv", "loose.cuh", ".notes", "k.txt"}) {
    folder.write(name, kMalformed);
  }
  folder.write("old.cu", contents("tests/cli/emitted_by_0_1/k.cu.txt"));
  REQUIRE(folder.run("kverify emit a.kv -o a.cu && ln -s vendor linked && ln -s a.kv 0.kv && mkfifo pipe.kv").status ==
          0);
  const std::string arguments = ". --exclude vendor --exclude '*_old.kv'";
  const nlohmann::json report = report_of(folder, arguments, 1);
  CHECK(verdicts(report) == Names{"BAD.KV reverse refuted", "a.kv fill proved"});
  CHECK(passed_over(report) == Names{".hidden hidden", ".k.kv hidden", "0.kv link", "a.cu emitted",
                                     "deep/k_old.kv excluded", "linked link", "loose.cuh header", "old.cu emitted",
                                     "pipe.kv special", "vendor excluded"});
  const std::string summary = "10 passed over (2 emitted, 2 excluded, 2 hidden, 2 links, 1 special, 1 header)";
  CHECK_HOLDS(folder.run("kverify " + arguments + " --report sarif=s").out, "1 proved, 1 refuted; " + summary + "\n");
  CHECK_HOLDS(folder.read("s"), summary);
}

TEST_CASE("what is named is not passed over, unless it is excluded") {
  const Workspace folder;
  folder.write("a.kv", kSafe);
  folder.write(".hidden/k.kv", kRacy);
  CHECK(passed_over(report_of(folder, ". .hidden/", 1)).empty());
  CHECK(passed_over(report_of(folder, "a.kv .hidden/k.kv --exclude k.kv", 0)) == Names{".hidden/k.kv excluded"});
  CHECK_HOLDS(folder.run("kverify a.kv --exclude '*'").err, "found no kernel");
}

TEST_CASE("a pattern matches whole names, at the end of a path unless it is anchored") {
  const std::string here = std::filesystem::current_path();
  const auto [pattern, path, matches] = GENERATE_COPY(table<std::string, std::string, bool>({
      {"*.cu", "a/b/k.cu", true},
      {"a*.cu", "a/k.cu", false},
      {"b/*.cu", "a/b/k.cu", true},
      {"a/*.cu", "a/b/k.cu", false},
      {"a/**/*.cu", "a/b/c/k.cu", true},
      {"a/**/*.cu", "a/k.cu", true},
      {"build/", "./x/build", true},
      {"build", "rebuild", false},
      {"build", "build/project", false},
      {"./b", "a/b", false},
      {"./a/b", here + "/a/b", true},
      {"../a/b", here + "/../a/b", true},
      {"../a/b", "../../a/b", false},
      {"/**/a/b", "a/b", true},
      {"k[0-9].k?", "k7.kv", true},
      {"*.cu", "K.CU", false},
      {".", "k.kv", false},
  }));
  INFO(pattern << " " << path);
  CHECK(batch::matches_glob(pattern, path) == matches);
}

TEST_CASE("a link is verified with the imports of its own folder") {
  const Workspace folder;
  folder.write("a/k.kv", "import \"config.kv\";\n" + replaced(kSafe, "W = 32", "W = WIDTH"));
  folder.write("a/config.kv", "const WIDTH = 32;\n");
  folder.write("b/config.kv", "const WIDTH = 2048;\n");
  folder.write("c/config.kv", "const WIDTH = 64;\n");
  folder.write("d/config.kv", "const WIDTH = 32;\n");
  REQUIRE(folder.run("for f in b c d; do ln -s ../a/k.kv $f; done").status == 0);
  const nlohmann::json report = report_of(folder, ". --cert-dir kept", 1);
  CHECK(verdicts(report) == Names{"a/k.kv fill proved", "b/k.kv fill refuted", "c/k.kv fill proved"});
  CHECK(passed_over(report) == Names{"d/k.kv link"});
  CHECK_HOLDS(folder.run("kverify d c b a --cert-dir kept").out, "2 certificates reused");
}

TEST_CASE("a folder is searched for CUDA, and an emitted file counts once it is edited", "[needs-importer]") {
  const Workspace folder;
  if (!reads_cuda()) return;
  folder.write("a.kv", kSafe);
  const std::string launch = ". --only race --grid 1 --block 8";
  SECTION("handwritten") {
    folder.write("deep/BAD.CU", "#include \"used.cuh\"\n" + kRacyCuda);
    folder.write("deep/used.cuh", "#define UNUSED 1\n");
    const nlohmann::json report = report_of(folder, launch, 1);
    CHECK(verdicts(report) == Names{"a.kv fill proved", "deep/BAD.CU clash refuted"});
    CHECK(passed_over(report).empty());
  }
  SECTION("edited") {
    const std::string emitted =
        GENERATE_REF(folder.run("kverify emit a.kv").out, contents("tests/cli/emitted_by_0_1/k.cu.txt"));
    folder.write("a.cu", emitted + kRacyCuda);
    const nlohmann::json report = nlohmann::json::parse(folder.run("kverify --format json " + launch).out);
    CHECK(std::ranges::count(verdicts(report), "a.cu clash refuted") == 1);
    CHECK(passed_over(report).empty());
  }
}

}  // namespace kv::test
