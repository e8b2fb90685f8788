#include "cli/reports.hpp"

namespace kv::test {

TEST_CASE("a certificate is stored, repeats, and is reused while it matches") {
  const Workspace folder;
  folder.write("src/a.kv", kSafe);
  CHECK_HOLDS(folder.run("kverify src/a.kv --cert-dir kept").out, "certificate: kept/fill.kcert\n");
  CHECK(folder.run("kverify-check kept/fill.kcert").status == 0);
  const std::string certificate = folder.read("kept/fill.kcert");

  CHECK(folder.run("cd src && kverify \"$PWD/a.kv\" --cert-dir ../other/place").status == 0);
  CHECK(folder.read("other/place/fill.kcert") == certificate);
  CHECK_HOLDS(folder.run("cd src && kverify . --cert-dir ../kept").out, "fill.kcert (reused)");

  SECTION("a damaged one is replaced") {
    const std::string damaged = GENERATE_COPY(std::string(), certificate.substr(0, certificate.size() / 2));
    folder.write("kept/fill.kcert", damaged);
    CHECK_HOLDS(folder.run("kverify src --cert-dir kept").out, "fill.kcert\n");
    CHECK(folder.read("kept/fill.kcert") == certificate);
  }
  SECTION("one of older code is replaced") {
    folder.write("src/a.kv", replaced(kSafe, "1.0", "2.0"));
    CHECK_HOLDS(folder.run("kverify src --cert-dir kept").out, "fill.kcert\n");
    CHECK(folder.read("kept/fill.kcert") != certificate);
  }
  SECTION("a good one does not prove the kernel once that is broken") {
    folder.write("src/a.kv", replaced(kSafe, "i < N", "i <= N"));
    CHECK(folder.run("kverify src --cert-dir kept").status == 1);
  }
  SECTION("it follows its source to another folder") {
    CHECK_HOLDS(folder.run("mv src moved && kverify moved --cert-dir kept").out, "kept/fill.kcert (reused)");
  }
  SECTION("verifying it proves the kernel afresh") {
    CHECK_HOLDS(folder.run("kverify kept/fill.kcert --cert-dir kept").out, "kept/fill.kcert\n");
    CHECK(folder.run("kverify kept/fill.kcert --cert-dir migrated").status == 0);
    CHECK(folder.read("migrated/fill.kcert") == certificate);
    folder.write("junk.kcert", "{}");
    CHECK_HOLDS(folder.run("kverify junk.kcert").err, "not a readable certificate");
  }
  CHECK(folder.list("kept") == Names{"fill.kcert"});
}

TEST_CASE("a certificate is known by its `format`, and by its ending in any letter case") {
  const Workspace folder;
  folder.write("kverify-program-certificate", kSafe);
  REQUIRE(folder.run("kverify kverify-program-certificate --cert-dir . && mv fill.kcert K.KCERT").status == 0);
  CHECK_HOLDS(folder.run("kverify-check K.KCERT").out, "accepted: kernel fill");
  CHECK(verdicts(report_of(folder, "K.KCERT", 0)) == Names{"K.KCERT fill proved"});
}

TEST_CASE("configurations have their own certificates") {
  const Workspace folder;
  folder.write("a.kv", kSafe);
  folder.run(
      "kverify a.kv --cert-dir kept; kverify a.kv --cert-dir kept --set W=8,16; kverify a.kv --cert-dir kept --arch "
      "sm_90");
  CHECK(folder.list("kept") == Names{"fill.W=16.kcert", "fill.W=8.kcert", "fill.kcert", "fill.sm_90.kcert"});
}

TEST_CASE("kernels of one name get the same files however they are verified") {
  const Workspace folder;
  folder.write("a/k.kv", kSafe);
  folder.write("b/k.kv", replaced(kSafe, "1.0", "2.0"));
  folder.run("kverify a b --cert-dir together");
  const Names names = folder.list("together");
  REQUIRE(names.size() == 2);

  const std::string command =
      GENERATE("kverify a --cert-dir kept; kverify b --cert-dir kept",
               "kverify b/k.kv --cert-dir kept; cd a; kverify k.kv --cert-dir ../kept",
               "for i in 1 2; do kverify a b --shard $i/2 --cert-dir $i; done; mv 1 kept; cp 2/* kept",
               "for f in a b a b; do kverify $f --cert-dir kept & done; wait");
  INFO(command);
  folder.run(command);
  REQUIRE(folder.list("kept") == names);
  for (const std::string& name : names) CHECK(folder.read("kept/" + name) == folder.read("together/" + name));
  CHECK_HOLDS(folder.run("kverify a b --cert-dir kept").out, "2 certificates reused");
}

TEST_CASE("an interrupted run leaves only whole certificates") {
  const Workspace folder;
  std::string many;
  for (int index = 0; index < 400; ++index) many += replaced(kSafe, "fill", "fill" + std::to_string(index));
  folder.write("many.kv", many);
  const Execution run = folder.run(
      "env --default-signal=INT kverify many.kv --cert-dir kept & "
      "until [ -f kept/fill3.kcert ] || ! kill -0 $!; do sleep 0.01; done; kill -INT $!; wait $!");
  CHECK(run.status == 130);
  for (const std::string& name : folder.list("kept")) CHECK(name.ends_with(".kcert"));
  CHECK(folder.run("kverify-check kept/*").status == 0);
}

}  // namespace kv::test
