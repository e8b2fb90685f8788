#include "cli/reports.hpp"
#include "support/tools.hpp"

namespace kv::test {

TEST_CASE("the text report of a proof, a fault and a mistake") {
  const Workspace folder;
  folder.write("a.kv", kSafe);
  folder.write("b.kv", kRacy);
  folder.write("c.kv", kMalformed);
  std::string text = folder.run("kverify . 2>&1").out;
  // How many obligations a kernel has is the checker's business.
  const size_t counts = text.find(" obligations: ");
  REQUIRE(counts != std::string::npos);
  const size_t line = text.rfind('\n', counts);
  text.erase(line, text.find('\n', counts) - line);
  CHECK(text == snapshot("tests/cli/snapshots/verify.txt", text));
}

TEST_CASE("the worst result gives the status, and hides no other") {
  const Workspace folder;
  folder.write("safe.kv", kSafe);
  folder.write("racy.kv", kRacy);
  folder.write("deep/hard.kv", kBeyondProof);
  folder.write("deep/bad.kv", kMalformed);
  folder.write("deep/notes.txt", kMalformed);
  folder.write(".hidden/bad.kv", kMalformed);
  CHECK(folder.run("kverify safe.kv").status == 0);
  CHECK(folder.run("kverify verify safe.kv deep/hard.kv").status == 3);
  CHECK(folder.run("kverify verify racy.kv deep/hard.kv").status == 1);

  const nlohmann::json report = report_of(folder, ". missing.kv safe.kv", 2);
  CHECK(verdicts(report) ==
        std::vector<std::string>{"deep/hard.kv square unknown", "racy.kv reverse refuted", "safe.kv fill proved"});
  REQUIRE(report.at("errors").size() == 2);
  CHECK(report["errors"][0]["file"] == "deep/bad.kv");
  CHECK(report["errors"][1]["file"] == "missing.kv");
  CHECK(report["kernels"][0]["findings"][0]["property"] == "coverage");
  CHECK(report["kernels"][2]["sizes"][0] == "N");
  CHECK(report_of(folder, "-j1 safe.kv missing.kv racy.kv deep", 2)["kernels"] == report["kernels"]);
}

TEST_CASE("bad usage is named") {
  const auto [arguments, message] = GENERATE(table<std::string, std::string>({
      {"", "With no subcommand"},
      {"verify", "PATH is required"},
      {"empty", "found no kernel"},
      {"helpers.kv", "found no kernel"},
      {"a.kv --kernel other", "`other`"},
      {"a.kv --colour", "--colour"},
      {"a.kv --format yaml", "yaml"},
      {"a.kv --arch sm_13", "sm_13"},
      {"a.kv --set WW=8", "no kernel has a parameter `WW`"},
      {"a.kv --set W", "takes NAME=VALUE"},
      {"a.kv --set W=8,,16", "empty value"},
      {"a.kv --set W=8 --set W=16", "given twice"},
      {"a.kv --only races", "`races` is not a property"},
      {"a.kv --only ''", "is not a property"},
      {"a.kv --shard 0/2", "1 <= I <= N"},
      {"a.kv --jobs two", "--jobs takes a whole number"},
      {"a.kv --timeout 0", "above 0"},
      {"a.kv --html no/page.html", "folder does not exist"},
      {"--html a.kv helpers.kv", "no report is written to it"},
      {"a.kv -I include", "-I: there is no folder `include`"},
      {"a.kv --exclude ''", "--exclude takes a pattern"},
      {". --block 8", "are for .cu files"},
      {"a.kv --cert-dir a.kv", "--cert-dir"},
      {"a.kv >/dev/full", "cannot write"},
      {"impossible.kv", "N < 0"},
      {"explain races", "no property `races`"},
  }));
  const Workspace folder;
  folder.write("a.kv", kSafe);
  folder.write("helpers.kv", "const W = 4;\n");
  folder.write("empty/readme.txt", "");
  folder.write("impossible.kv", replaced(kSafe, " grid(", " requires N < 0 grid("));
  const Execution run = folder.run("kverify " + arguments);
  INFO(arguments);
  CHECK(run.status == 2);
  CHECK_HOLDS(run.err, message);
  CHECK(folder.read("a.kv") == kSafe);
}

TEST_CASE("--set verifies each configuration, and a kernel without the parameter once") {
  const Workspace folder;
  folder.write("a.kv", kSafe + replaced(replaced(kSafe, "fill<W = 32>", "plain"), "W", "8"));
  const nlohmann::json report = report_of(folder, "--set W=8,2048 a.kv", 1);
  CHECK(verdicts(report) == std::vector<std::string>{"a.kv fill proved", "a.kv plain proved", "a.kv fill refuted"});
  CHECK(report["kernels"][2]["settings"]["W"] == "2048");
  CHECK(report["kernels"][2]["findings"][0]["property"] == "launch");
}

TEST_CASE("shards share out the kernels, and an empty one passes") {
  const Workspace folder;
  for (const char* name : {"a.kv", "b.kv", "c.kv"}) folder.write(name, kSafe);
  CHECK(verdicts(report_of(folder, "--shard 1/2 .", 0)) ==
        std::vector<std::string>{"a.kv fill proved", "c.kv fill proved"});
  CHECK(verdicts(report_of(folder, "--shard 2/2 c.kv a.kv b.kv", 0)) == std::vector<std::string>{"b.kv fill proved"});
  CHECK(verdicts(report_of(folder, "--shard 4/4 .", 0)).empty());
}

TEST_CASE("--only lists the rest as assumed, and stores nothing") {
  const Workspace folder;
  folder.write("racy.kv", kRacy);
  const nlohmann::json kernel = report_of(folder, "racy.kv --only bounds,barrier --cert-dir kept", 0)["kernels"][0];
  CHECK(kernel["properties"]["bounds"]["status"] == "proved");
  CHECK(kernel["properties"]["race"]["status"] == "assumed");
  CHECK(kernel["assumed"].size() == 9);
  CHECK_FALSE(std::filesystem::exists(folder / "kept"));
  CHECK_HOLDS(folder.run("kverify racy.kv --only bounds").out, "assumed, not checked: allocated, ready, race");
  for (const std::string format : {"github", "sarif", "junit"}) {
    CHECK_HOLDS(folder.run("kverify racy.kv --only bounds --format " + format).out, "assumed, not checked: allocated");
  }
  CHECK(report_of(folder, "racy.kv --only race", 1)["kernels"][0]["findings"][0]["property"] == "race");
}

TEST_CASE("a false `ensures` leaves the kernel unproved") {
  const Workspace folder;
  folder.write("a.kv", replaced(kSafe, " grid(", " ensures forall j in 0..N: X[j] == 2.0 grid("));
  const Execution run = folder.run("kverify a.kv --cert-dir kept --format json");
  const nlohmann::json kernel = nlohmann::json::parse(run.out)["kernels"][0];
  CHECK(run.status == (kernel["verdict"] == "refuted" ? 1 : 3));
  CHECK(kernel["findings"][0]["property"] == "ensures");
  CHECK(kernel["properties"]["coverage"]["status"] == "proved");
  CHECK(folder.list("kept").empty());
}

TEST_CASE("of a kernel that is too large to model, no property is proved even in part") {
  const Workspace folder;
  const std::string hash =
      "kernel k(inout X: f32[N]) grid(1) block(1) { var h = u32(N); "
      "for a in 0..32 { for b in 0..32 { h = h * 31 + 7; } } X[0] = f32(h); }";
  folder.write("a.kv", hash);
  const nlohmann::json kernel = report_of(folder, "a.kv --only bounds", 3)["kernels"][0];
  CHECK(kernel["findings"][0]["property"] == "too-large");
  CHECK(kernel["properties"]["bounds"]["status"] == "unknown");
  CHECK(kernel["properties"]["launch"]["status"] == "assumed");
  folder.write("a.kv", replaced(hash, "a in 0..32", "a in 0..32 unroll 1"));
  report_of(folder, "a.kv", 0);
}

TEST_CASE("an impossible contract is blamed on its configuration") {
  const Workspace folder;
  folder.write("a.kv", replaced(kSafe, " grid(", " requires N < W grid("));
  CHECK_HOLDS(folder.run("kverify a.kv --set W=1,8").err, "with --set W=1\n");
}

TEST_CASE("a file whose name is not UTF-8 gets its verdict") {
  const Workspace folder;
  folder.write("caf\xE9.kv", kSafe);
  CHECK(report_of(folder, ". --cert-dir kept", 0)["kernels"][0]["verdict"] == "proved");
  CHECK_HOLDS(folder.run("kverify emit *.kv").out, " in caf\uFFFD.kv.");
}

TEST_CASE("an awkward path and a file saved on Windows come out right in every format") {
  const Workspace folder;
  const std::string path = "a <b> 100%/it's \"é\".kv";
  folder.write(path, "\xEF\xBB\xBF" + replaced(kRacy, "\n", "\r\n"));
  const nlohmann::json report = report_of(
      folder, shell_word(path) + " --html h --report sarif=s --report junit=j --report github=g --report text=t", 1);
  CHECK(report["kernels"][0]["file"] == path);
  CHECK_HOLDS(report["kernels"][0]["findings"][0]["fixes"][0]["edits"].dump(), "\\r\\n");
  const std::string escaped = "a &lt;b&gt; 100%/it&#39;s &quot;é&quot;.kv";
  CHECK_HOLDS(folder.read("t"), "--> " + path + ":3:3\n 3 |   X[threadIdx.x] = other;\n");
  CHECK_HOLDS(folder.read("g"), "::error file=a <b> 100%25/it's \"é\".kv,line=3,col=3,");
  CHECK_HOLDS(folder.read("j"), escaped);
  CHECK_HOLDS(folder.read("h"), escaped);
  const nlohmann::json result = nlohmann::json::parse(folder.read("s"))["runs"][0]["results"][0];
  CHECK(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] ==
        "a%20%3Cb%3E%20100%25/it%27s%20%22%C3%A9%22.kv");
  CHECK(result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 2);
  CHECK(result["codeFlows"][0]["threadFlows"].size() == 2);
}

TEST_CASE("a pipe gets no colour") {
  const Workspace folder;
  folder.write("a.kv", kSafe);
  CHECK(folder.run("kverify a.kv").out.find('\x1b') == std::string::npos);
}

TEST_CASE("a terminal gets colour, unless NO_COLOR is set", "[needs-script]") {
  if (!has_program("script")) return;
  const Workspace folder;
  folder.write("a.kv", kSafe);
  const std::string green = "\x1b[1;32m";
  CHECK_HOLDS(folder.run("TERM=xterm NO_COLOR= script -qc 'kverify a.kv' /dev/null").out, green);
  const std::string plain = folder.run("TERM=xterm NO_COLOR=1 script -qc 'kverify a.kv' /dev/null").out;
  CHECK_HOLDS(plain, "1 proved");
  CHECK(plain.find(green) == std::string::npos);
}

TEST_CASE("a thread that races its own copy has two thread flows with distinct ids") {
  const Workspace folder;
  folder.write("a.kv",
               "kernel k(in X: f32[4], out Y: f32[1]) grid(1) block(1) { shared s: f32[4]; "
               "copy_async s[0 +: 4] from X[0 +: 4]; s[0] = 1.0; commit; wait 0; Y[0] = s[0]; }");
  const nlohmann::json flows = nlohmann::json::parse(
      folder.run("kverify a.kv --format sarif").out)["runs"][0]["results"][0]["codeFlows"][0]["threadFlows"];
  REQUIRE(flows.size() == 2);
  CHECK(flows[0]["id"] != flows[1]["id"]);
}

TEST_CASE("explain shows what kverify says of an example") {
  const Workspace folder;
  CHECK_HOLDS(folder.run("kverify explain").out, "\ncoverage ");
  CHECK_HOLDS(folder.run("kverify explain race").out, "error[race]");
}

}  // namespace kv::test
