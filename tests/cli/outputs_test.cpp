// What a command may overwrite.
#include <map>

#include "cli/reports.hpp"

namespace kv::test {
namespace {

// Each plain file below the folder, with its contents.
std::map<std::string, std::string> all_files(const Workspace& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "")) {
    if (entry.is_regular_file()) files[entry.path()] = contents(entry.path());
  }
  return files;
}

// Runs `setup`, and then `command`, which must be refused and change nothing.
void check_refusal(const Workspace& folder, const std::string& setup, const std::string& command,
                   const std::string& message) {
  INFO(setup << "; " << command);
  REQUIRE(folder.run(setup).status == 0);
  const auto before = all_files(folder);
  const Execution run = folder.run(command);
  CHECK(run.status == 2);
  CHECK_HOLDS(run.err, message);
  CHECK(run.out.empty());
  CHECK(all_files(folder) == before);
}

void write_importing_kernel(const Workspace& folder) {
  folder.write("k.kv", "import \"sub/lib.kv\";\n" + kSafe);
  folder.write("sub/lib.kv", "const UNUSED = 1;\n");
}

}  // namespace

TEST_CASE("an output replaces no input, read-only file, other output or person's source") {
  const std::string input = "which this run reads", foreign = "source text that kverify did not write; --force";
  const std::string released = "cp " + shell_word(std::filesystem::absolute("tests/released/1")) + "/";
  const auto [setup, command, message] = GENERATE_COPY(table<std::string, std::string, std::string>({
      {":", "emit k.kv -o sub/../k.kv --force", input},
      {"ln -s k.kv soft", "emit k.kv -o soft --force", input},
      {"ln k.kv hard", "emit k.kv -o hard --force", input},
      {":", "emit k.kv -o sub/lib.kv --force", input},
      {":", "emit k.kv -o /proc/self/fd/3 3>>k.kv", input},
      {released + "tuned.* .", "emit tuned.kv --tuned tuned.json -o tuned.json", input},
      {released + "matmul.kcert m.kcert", "emit m.kcert -o m.kcert --force", input},
      {"cp k.kv kernel.txt", "verify kernel.txt --report json=./kernel.txt", input},
      {"ln sub/lib.kv r.json", "verify k.kv --report json=r.json", input},
      {"mv sub/lib.kv lib.txt && ln -s ../lib.txt sub/lib.kv", "verify k.kv --html lib.txt", input},
      {"cp k.kv U.KV", "verify U.KV --report json=U.KV", "named like a kernel's file"},
      {"echo '__global__ void k() {}' >k.cu", "emit k.kv -o k.cu", foreign},
      {"echo 'int f();' >API.H", "emit k.kv -o API.H", foreign},
      {"echo 'int f();' >api.h && ln -s api.h out", "emit k.kv -o out", foreign},
      {"echo 'int f();' >api.h", "verify k.kv --report text=api.h", foreign},
      {released + "matmul.kcert m.kcert", "emit k.kv -o m.kcert", "it is a certificate"},
      {"kverify emit k.kv -o k.cu && echo '// mine' >>k.cu", "emit k.kv -o k.cu", "edited since"},
      {"kverify emit k.kv >k.txt && sed -i s/32/64/ k.txt", "emit k.kv -o k.txt", "edited since"},
      {"kverify emit k.kv -o k.cu && sed -i 1d k.cu", "emit k.kv -o k.cu", foreign},
      {"kverify emit k.kv -o k.cu && chmod a-w k.cu", "emit k.kv -o k.cu --force", "read-only"},
      {"echo kept >r.json && chmod a-w r.json", "verify k.kv --report json=r.json", "read-only"},
      {":", "verify k.kv --report json=r --html sub/../r", "two outputs"},
      {"ln -s r soon", "verify k.kv --report json=r --report text=soon", "two outputs"},
      {"echo kept >r && ln r s", "verify k.kv --report json=r --report text=s", "two outputs"},
      {":", "emit k.kv -o sub", "it is a folder"},
      {":", "emit k.kv -o none/k.cu", "its folder does not exist"},
  }));
  const Workspace folder;
  write_importing_kernel(folder);
  check_refusal(folder, setup, "kverify " + command, message);
}

TEST_CASE("the folder of certificates follows the same rule") {
  const auto [setup, message] = GENERATE(table<std::string, std::string>({
      {"echo old >kept/fill.kcert && chmod a-w kept/fill.kcert", "read-only"},
      {"ln -s ../sub/lib.kv kept/fill.kcert", "which this run reads"},
      {"echo 'int f();' >api.h && ln -s ../api.h kept/fill.kcert", "source text"},
  }));
  const Workspace folder;
  write_importing_kernel(folder);
  REQUIRE(folder.run("mkdir kept && " + setup).status == 0);
  const std::string before = folder.read("kept/fill.kcert");
  const Execution run = folder.run("kverify k.kv --cert-dir kept");
  CHECK(run.status == 2);
  CHECK_HOLDS(run.err, message);
  CHECK(folder.read("kept/fill.kcert") == before);
}

TEST_CASE("what kverify wrote is replaced, and anything else with --force") {
  const std::string old = shell_word(std::filesystem::absolute("tests/cli/emitted_by_0_1"));
  const std::string setup =
      GENERATE_COPY(as<std::string>(), "kverify emit k.kv --set W=8 -o k.cu", "touch k.cu",
                    "kverify emit k.kv --set W=8 | sed '1s/^/\\xEF\\xBB\\xBF/; s/$/\\r/' >k.cu",
                    "for f in ir launch events header; do kverify emit k.kv --emit $f -o k.cu || exit; done",
                    "cp " + old + "/k.cu.txt k.cu", "cp " + old + "/k.h.txt k.cu",
                    "echo mine >k.cu && kverify emit k.kv --set W=8 -o k.cu --force");
  INFO(setup);
  const Workspace folder;
  folder.write("k.kv", kSafe);
  REQUIRE(folder.run(setup).status == 0);
  CHECK(folder.run("chmod 640 k.cu && ln -s k.cu link.cu && kverify emit k.kv -o link.cu").status == 0);
  CHECK(folder.read("k.cu") == folder.run("kverify emit k.kv").out);
  CHECK(folder.run("test -L link.cu && stat -c %a k.cu").out == "640\n");
}

TEST_CASE("what is no plain file is written through") {
  const Workspace folder;
  folder.write("k.kv", kSafe);
  folder.write("log", "earlier\n");
  const std::string code = folder.run("kverify emit k.kv").out;
  // It is what /dev/stdout is, but a fault here cannot harm the machine.
  REQUIRE(folder.run("ln -s /proc/self/fd/1 stdout && mkfifo pipe").status == 0);
  SECTION("standard output, appended to a file") {
    CHECK(folder.run("kverify emit k.kv -o stdout >>log && kverify emit k.kv -o log >>log").status == 0);
    CHECK(folder.read("log") == "earlier\n" + code + code);
  }
  SECTION("standard output, shared by three reports") {
    const std::string text = folder.run("kverify k.kv").out;
    CHECK(folder.run("kverify k.kv --report text=stdout --report text=stdout").out == text + text + text);
  }
  SECTION("a pipe") {
    CHECK(folder.run("timeout 60 cat pipe >copy & kverify emit k.kv -o pipe && wait && test -p pipe").status == 0);
    CHECK(folder.read("copy") == code);
  }
}

TEST_CASE("a failed write leaves the old file and no other") {
  const Workspace folder;
  folder.write("k.kv", kSafe);
  check_refusal(folder, "kverify emit k.kv --set W=8 -o k.cu", "ulimit -f 1; kverify emit k.kv -o k.cu",
                "File too large");
}

TEST_CASE("a failed run leaves no old report") {
  const Workspace folder;
  folder.write("k.kv", kSafe);
  folder.write("locked", "kept");
  const std::string reports =
      " --report text=t --report json=j --report sarif=s --report junit=u --report github=g --html h";
  REQUIRE(folder.run("chmod a-w locked && kverify k.kv" + reports).status == 0);
  const std::string failure =
      GENERATE(as<std::string>(), "k.kv --set W", "k.kv --colour", "k.kv --format yaml", "--jobs two k.kv",
               "k.kv --cert-dir k.kv", "k.kv --report json=locked", "k.kv >/dev/full");
  INFO(failure);
  CHECK(folder.run("kverify " + failure + reports).status == 2);
  CHECK(folder.list("") == Names{"k.kv", "locked"});
}

TEST_CASE("a report is gone before the first file is read, and comes back with its permissions") {
  const Workspace folder;
  folder.write("k.kv", kSafe);
  REQUIRE(folder.run("kverify k.kv --report json=r && chmod 600 r && mkfifo slow.kv").status == 0);
  CHECK(folder
            .run("kverify slow.kv --report json=r >out & "
                 "timeout 60 sh -c 'exec >slow.kv; test ! -e r && cat k.kv' && wait $! && stat -c %a r")
            .out == "600\n");
}

TEST_CASE("import and verify replace no header, and import no translation that was edited", "[needs-importer]") {
  const Workspace folder;
  if (!reads_cuda()) return;
  folder.write("k.h", kRacyCuda);
  folder.write("width", "#define WIDTH 1\n");
  folder.write("k.cu", "#include \"width\"\n#include \"k.h\"\n" + replaced(kRacyCuda, "clash", "other"));
  check_refusal(folder, ":", "kverify import k.h -o k.h --force", "which this run reads");
  check_refusal(folder, ":", "kverify import k.cu -o k.h --force", "which this run reads");
  check_refusal(folder, ":", "kverify import k.cu -o width", "which this run reads");
  check_refusal(folder, ":", "kverify verify k.cu --report json=width", "which this run reads");
  check_refusal(folder, "kverify import k.cu -o k.kv && kverify import k.cu -o k.kv && echo '// mine' >>k.kv",
                "kverify import k.cu -o k.kv", "edited since");
  CHECK(folder.run("kverify import k.cu -o k.kv --force").status == 0);
}

}  // namespace kv::test
