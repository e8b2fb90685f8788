// --baseline and --update-baseline.
#include "cli/reports.hpp"

namespace kv::test {
namespace {

const std::string kBaselineHead = "{\"format\": \"kverify-baseline\", \"version\": 1}\n";

// "kernel property" for each entry that no longer occurs.
Names absent(const nlohmann::json& report) {
  Names lines;
  for (const auto& each : report.at("baseline").at("absent")) {
    lines.push_back(each.value("kernel", "") + " " + each.value("property", ""));
  }
  return lines;
}

void adopt(const Workspace& folder, const std::string& arguments) {
  const Execution run = folder.run("kverify --baseline known --update-baseline --no-fixes " + arguments);
  INFO(run.out << run.err);
  REQUIRE(run.status == 0);
}

}  // namespace

TEST_CASE("baseline: version 1 is read and written, with paths from its own folder") {
  const Workspace folder;
  const std::string fault = R"({"file": "../my é/r.kv", "kernel": "reverse", "arch": "sm_80", "property": "race", )"
                            R"("verdict": "refuted", "source": ["X[7 - threadIdx.x]","X[threadIdx.x]"]})"
                            "\n";
  const std::string stored = kBaselineHead + fault + replaced(fault, "refuted", "unknown");
  folder.write("my é/r.kv", kRacy);
  folder.write("ci/known", "\xEF\xBB\xBF" + replaced(stored, "\n", "\r\n\r\n"));
  CHECK(folder.run("cd 'my é' && kverify r.kv --baseline ../ci/known").status == 0);
  CHECK(folder.run("kverify . --baseline ci/fresh --update-baseline").status == 0);
  CHECK(folder.read("ci/fresh") == stored);
}

TEST_CASE("baseline: a listed kernel passes, and no format calls it proved") {
  const Workspace folder;
  folder.write("k.kv", kRacy + kBeyondProof);
  adopt(folder, "k.kv");
  folder.write("k.kv", "// moved\n\n" + kBeyondProof + replaced(kRacy, "  ", "\t"));
  const nlohmann::json report = report_of(folder,
                                          "k.kv --baseline known --cert-dir kept --html html --report text=text "
                                          "--report sarif=sarif --report junit=junit --report github=github",
                                          0);
  CHECK(verdicts(report) == Names{"k.kv square unknown", "k.kv reverse refuted"});
  CHECK(report["summary"]["listed"] == 2);
  CHECK(report["kernels"][1]["listed"] == true);
  CHECK(absent(report).empty());
  CHECK(folder.list("kept").empty());
  CHECK_HOLDS(folder.read("text"), "2 kernels in 1 file: 1 refuted (1 listed), 1 unknown (1 listed)\n");
  CHECK(folder.read("text").find("proved") == std::string::npos);
  CHECK_HOLDS(folder.read("junit"), R"(tests="2" failures="0" errors="0" skipped="2")");
  CHECK_HOLDS(folder.read("junit"), R"(<skipped message="refuted, and listed in the baseline">)");
  CHECK_HOLDS(folder.read("github"), "title=listed race in reverse::");
  CHECK(folder.read("github").find("::error") == std::string::npos);
  CHECK_HOLDS(folder.read("html"), R"(refuted</span> <span class="badge listed">)");
  const nlohmann::json results = nlohmann::json::parse(folder.read("sarif"))["runs"][0]["results"];
  REQUIRE(results.size() == 2);
  CHECK(results[1]["baselineState"] == "unchanged");
  CHECK(results[1]["suppressions"][0]["kind"] == "external");
}

TEST_CASE("baseline: what it does not list fails") {
  const Workspace folder;
  folder.write("k.kv", kRacy + kBeyondProof);
  adopt(folder, "k.kv");
  const std::string known = folder.read("known");
  SECTION("the same fault in another kernel") {
    folder.write("k.kv", replaced(kRacy, "reverse", "mirror") + kBeyondProof);
    report_of(folder, "k.kv --baseline known --report sarif=s", 1);
    const nlohmann::json results = nlohmann::json::parse(folder.read("s"))["runs"][0]["results"];
    REQUIRE(results.size() == 4);
    CHECK(results[0]["baselineState"] == "new");
    CHECK(results[0]["suppressions"] == nlohmann::json::array());
    CHECK(results[2]["baselineState"] == "absent");
  }
  SECTION("an unknown that becomes a refutation") {
    folder.write("k.kv", kRacy + replaced(kBeyondProof, "!(a * a < 0.0)", "a * a < 0.0"));
    const nlohmann::json report = report_of(folder, "k.kv --baseline known", 1);
    CHECK(report["kernels"][1]["listed"] == false);
    CHECK(report["kernels"][1]["findings"].at(0)["verdict"] == "refuted");
  }
  SECTION("an open obligation that the listed fault hides") {
    folder.write("k.kv", replaced(kRacy, "other;\n", "other;\n  assert !(other * other < 0.0);\n") + kBeyondProof);
    const nlohmann::json findings = report_of(folder, "k.kv --baseline known", 1)["kernels"][0]["findings"];
    REQUIRE(findings.size() == 2);
    CHECK(findings[0]["listed"] == true);
    CHECK(findings[1]["listed"] == false);
    CHECK(findings[1]["property"] == "assert");
  }
  SECTION("a second race behind the listed one") {
    const std::string later = "other;\n  sync;\n  X[threadIdx.x / 2] = other;\n";
    folder.write("k.kv", replaced(kRacy, "other;\n", later) + kBeyondProof);
    const nlohmann::json findings = report_of(folder, "k.kv --baseline known", 1)["kernels"][0]["findings"];
    REQUIRE(findings.size() == 2);
    CHECK(findings[0]["listed"] == true);
    CHECK(findings[1]["listed"] == false);
    CHECK(findings[1]["line"] == 5);
  }
  SECTION("bad input, which also keeps its file's entries") {
    folder.write("k.kv", kMalformed);
    CHECK(absent(report_of(folder, "k.kv --baseline known --update-baseline", 2)).empty());
  }
  CHECK(folder.read("known") == known);
}

TEST_CASE("baseline: equal findings are counted") {
  const Workspace folder;
  const std::string head = "kernel twice(in A: f32[2]) grid(1) block(1) {\n";
  const std::string claim = "  { let a = A[0];\n    assert !(a * a < 0.0); }\n";
  const std::string guarded = "  if A[1] > 0.0" + claim;
  folder.write("k.kv", head + guarded + "}\n");
  adopt(folder, "k.kv");
  folder.write("k.kv", head + guarded + replaced(replaced(guarded, "A[0]", "A[1]"), ">", "<") + "}\n");
  const nlohmann::json findings = report_of(folder, "k.kv --baseline known", 3)["kernels"][0]["findings"];
  REQUIRE(findings.size() == 2);
  CHECK(findings[0]["listed"] == true);
  CHECK(findings[1]["listed"] == false);
  adopt(folder, "k.kv");
  CHECK(absent(report_of(folder, "k.kv --baseline known", 0)).empty());
}

TEST_CASE("baseline: a run speaks only of the entries that it looked for") {
  const Workspace folder;
  const std::string wide = "kernel wide<W = 8>(out X: f32[1]) grid(1) block(W) { X[0] = 1.0; }\n";
  folder.write("a/k.kv", kRacy + kBeyondProof);
  folder.write("b/k.kv", wide);
  adopt(folder, ".");
  adopt(folder, "b --set W=4");
  const std::string known = folder.read("known");
  for (const std::string part : {"a", "b", ". --shard 1/2", ". --shard 2/2", ". --only bounds", ". --only race",
                                 ". --kernel square", ". --exclude a", ". --set W=4"}) {
    INFO(part);
    CHECK(absent(report_of(folder, part + " --no-fixes --baseline known", 0)).empty());
    adopt(folder, part);
    CHECK(folder.read("known") == known);
  }
  CHECK(absent(report_of(folder, "b --arch sm_90 --baseline known", 1)).empty());

  folder.write("a/k.kv", replaced(kRacy, "other = X[7 - ", "other = X["));
  std::filesystem::remove(folder / "b/k.kv");
  CHECK(absent(report_of(folder, "a --kernel reverse --only bounds --baseline known", 0)).empty());
  CHECK(absent(report_of(folder, "a --kernel reverse --only race --baseline known", 0)) ==
        Names{"reverse race", "reverse race"});
  CHECK(absent(report_of(folder, "a --baseline known", 0)) == Names{"reverse race", "reverse race", "square coverage"});
  CHECK_HOLDS(folder.run("kverify . --baseline known").out, "in `wide<W = 4>` (b/k.kv); --update-baseline removes it");
  adopt(folder, ".");
  CHECK(folder.read("known") == kBaselineHead);
}

TEST_CASE("baseline: shards that update it together write what one run does") {
  const Workspace folder;
  folder.write("k.kv", kRacy + kBeyondProof);
  adopt(folder, "k.kv");
  folder.run("for i in 1 2; do kverify k.kv --baseline shared --update-baseline --shard $i/2 & done; wait");
  CHECK(folder.read("shared") == folder.read("known"));
}

TEST_CASE("baseline: a header's finding is listed for every file that includes it", "[needs-importer]") {
  const Workspace folder;
  if (!reads_cuda()) return;
  const std::string launch = " --only race --grid 1 --block 8";
  folder.write("k.cuh", kRacyCuda);
  for (const char* name : {"a.cu", "b.cu"}) folder.write(name, "#include \"k.cuh\"\n");
  adopt(folder, "." + launch);
  folder.write("a.cu", "__global__ void idle() {}\n");
  adopt(folder, "a.cu" + launch);
  folder.write("c.cu", "#include \"k.cuh\"\n");
  const nlohmann::json report = report_of(folder, "b.cu c.cu --baseline known" + launch, 0);
  CHECK(verdicts(report) == Names{"k.cuh clash refuted"});
  CHECK(absent(report).empty());
}

TEST_CASE("baseline: a file that is none is refused, and kept") {
  const auto [text, arguments, message] = GENERATE(table<std::string, std::string, std::string>({
      {"my notes\n", "known --update-baseline --force", "is not a readable baseline: line 1"},
      {"{}\n", "known", "does not name the format"},
      {replaced(kBaselineHead, "1", "2"), "known --update-baseline", "it has version 2"},
      {kBaselineHead + "<<<<<<< HEAD\n", "known", "line 2: a merge conflict"},
      {kBaselineHead + "{\"file\": 1}\n", "known", "line 2"},
      {kBaselineHead, "other", "there is no baseline `other`"},
      {kBaselineHead, "known --report json=known", "which this run reads"},
      {kBaselineHead, "known --update-baseline --html known", "two outputs"},
      {kBaselineHead, "k.kv --update-baseline --force", "named like a kernel's file"},
  }));
  const Workspace folder;
  folder.write("k.kv", kRacy);
  folder.write("known", text);
  const Execution run = folder.run("kverify k.kv --baseline " + arguments);
  CHECK(run.status == 2);
  CHECK_HOLDS(run.err, message);
  CHECK(folder.read("known") == text);
  CHECK(folder.read("k.kv") == kRacy);
}

}  // namespace kv::test
