// Each format, drawn from fixed results that are full of awkward text.
#include "tools/report/report.hpp"

#include "support/catch.hpp"
#include "support/tools.hpp"
#include "support/workspace.hpp"

namespace {

using namespace kv;
using Status = PropertyResult::Status;

const std::string kAwkwardPath = "a <b>/100% \"c\", d's:é.kv";

Diagnostic sample_race() {
  const ir::Span write{0, 2, 10, 4}, read{0, 3, 19, 8};
  Diagnostic race{.kind = Diagnostic::Kind::Refuted, .code = Property::Race, .message = "two threads touch `s[1]`"};
  race.labels = {{write, "thread 1 writes it"}, {read, "thread 0 reads it"}};
  race.sizes = {{"N", "17"}, {"seed", "18446744073709551615"}, {"shift", "-1"}};
  race.notes = {"replayed with N = 17"};
  race.fixes = {{"guard it with `if t < N { }`", {{{0, 2, 1, 0}, "sync;\n"}}}};
  race.threads = {{"thread 1",
                   {0, 0, 0},
                   {1, 0, 0},
                   {{"sync", {0, 1, 14, 5}, "passes `sync`", -1, true}, {"write", write, "writes `s[1]`", 1}},
                   3},
                  {"thread 0",
                   {0, 0, 0},
                   {0, 0, 0},
                   {{"sync", {0, 1, 14, 5}, "passes `sync`", -1, true}, {"read", read, "reads `s[1]`", 1}}}};
  using Cell = TilePicture::Cell;
  race.tile = {"s", {3}, {0}, 4, {Cell::Written, Cell::Contested, Cell::Unwritten, Cell::Outside}, 1};
  return race;
}

std::vector<FileResult> sample_results() {
  const std::string source =
      "kernel k() { sync;\n\t/* é */ s[t] = 1; // </script><b>\n  /* 漢字 */\tlet v = s[t + 1]; // \x1b[31m\n}\n";
  FileResult file{kAwkwardPath, {{kAwkwardPath, source}}};
  const KernelResult base{
      .name = "k", .arch = "sm_80", .span = {0, 1, 8, 1}, .contract = {"requires N < 8"}, .sizes = {"N"}};
  file.kernels = {base, base, base};
  file.kernels[0].verdict = Verdict::Proved;
  file.kernels[0].settings = {{"TILE", "8"}};
  file.kernels[0].properties = {{Property::Bounds, {Status::Proved, 2}}, {Property::Race, {Status::Proved, 1}}};
  file.kernels[0].certificate = "certificates/k.kcert";
  file.kernels[1].verdict = Verdict::Refuted;
  file.kernels[1].findings = {sample_race()};
  file.kernels[2].properties = {{Property::Bounds, {Status::Unknown, 2}}, {Property::Race, {Status::Conditional, 1}}};
  file.kernels[2].findings = {{.kind = Diagnostic::Kind::Unknown,
                               .code = Property::Bounds,
                               .message = "could not show that 5% < N",
                               .labels = {{{0, 3, 19, 8}, ""}},
                               .help = "add an invariant"}};
  return {file, {"not \xff UTF-8.kv", {}, {to_diagnostic({"cannot read this file"})}}};
}

}  // namespace

TEST_CASE("each format matches its snapshot") {
  using Draw = std::string (*)(const std::vector<FileResult>&);
  const auto [file, draw] = GENERATE(table<std::string, Draw>({{"report.txt", static_cast<Draw>(report::text)},
                                                               {"report.json", report::json},
                                                               {"report.sarif", report::sarif},
                                                               {"report.xml", report::junit},
                                                               {"report.github", report::github}}));
  const std::string actual = test::replaced(draw(sample_results()), KVERIFY_VERSION, "VERSION");
  CHECK(actual == test::snapshot("tests/report/snapshots/" + file, actual));
}

TEST_CASE("a report is known in each format, and nothing else is") {
  const std::vector<FileResult> files = sample_results();
  for (const std::string& document : {report::text(files), report::json(files), report::sarif(files),
                                      report::junit(files), report::github(files), report::html(files)}) {
    CHECK(report::is_report(document));
  }
  for (const char* other : {"", "\n", "{}", "// kverify: proved\n", "2 kernels in all\n", "<?xml?><testsuites/>"}) {
    CHECK_FALSE(report::is_report(other));
  }
}

TEST_CASE("of a very long line, the part around the label is shown") {
  const FileResult file{"a.kv", {{"a.kv", std::string(5000, ' ') + "oops" + std::string(5000, 'x')}}};
  const std::string text = report::text(to_diagnostic({"wrong", {0, 1, 5001, 4}}), file);
  CHECK(text.size() < 400);
  CHECK(text.find(" 1 | ..." + std::string(50, ' ') + "oops") != std::string::npos);
  CHECK(text.find("   | " + std::string(53, ' ') + "^^^^\n") != std::string::npos);
}

TEST_CASE("the JUnit document is well-formed XML", "[needs-xmllint]") {
  if (!test::has_program("xmllint")) return;
  const test::Workspace folder;
  folder.write("report.xml", report::junit(sample_results()));
  CHECK(folder.run("xmllint --xpath 'string(//testsuite/@name)' report.xml").out == kAwkwardPath + "\n");
}

TEST_CASE("the page steps through the timelines in a browser, and keeps the source as text", "[needs-chromium]") {
  if (!test::has_program("chromium")) return;
  const test::Workspace folder;
  const std::string page = report::html(sample_results());
  CHECK(page.find("http") == std::string::npos);
  const std::string user = R"(<script>
    const seen = [];
    const look = () => seen.push([document.querySelector("output").textContent,
      document.querySelector(".line.current").dataset.line, document.querySelector(".tile .current")?.title].join());
    look();
    document.querySelector("button").click();
    look();
    document.querySelector("article").dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowLeft"}));
    look();
    seen.push(document.querySelector(".line[data-line='0:2']").textContent.endsWith("// </" + "script><b>"));
    document.body.textContent = seen.join(";");
  </script></body>)";
  folder.write("page.html", test::replaced(page, "</body>", user));
  const test::Execution browser = folder.run(
      "timeout 120 chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
      "--disable-component-update --disable-sync --user-data-dir=profile $([ $(id -u) = 0 ] && echo --no-sandbox) "
      "--dump-dom \"file://$PWD/page.html\"");
  const size_t body = browser.out.find("<body>");
  INFO(browser.err);
  REQUIRE(body != std::string::npos);
  CHECK(
      browser.out.substr(body).starts_with("<body>4 of 4,0:2,[1] contested;3 of 4,0:1,;2 of 4,0:3,[1] contested;true"));
}
