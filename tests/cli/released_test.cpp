// tests/released holds files as each release stored them. They are never rewritten: a later release must open them.
#include <filesystem>

#include "support/catch.hpp"
#include "support/workspace.hpp"

TEST_CASE("certificates of earlier releases are accepted, compile, and can be proved afresh") {
  const kv::test::Workspace folder;
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/released")) {
    if (entry.path().extension() != ".kcert") continue;
    const std::string path = kv::test::shell_word(std::filesystem::absolute(entry.path()));
    INFO(path);
    for (const char* command : {"kverify-check ", "kverify emit -o k.cu ", "kverify verify "}) {
      CHECK(folder.run(command + path).status == 0);
    }
    ++count;
  }
  CHECK(count > 0);
}

TEST_CASE("a tuning record of version 1 still chooses its configuration") {
  const kv::test::Workspace folder;
  for (const std::string name : {"tuned.kv", "tuned.json"}) {
    folder.write(name, kv::test::contents("tests/released/1/" + name));
  }
  const kv::test::Execution emitted = folder.run("kverify emit tuned.kv --tuned tuned.json");
  CHECK(emitted.status == 0);
  CHECK(emitted.out.find("__launch_bounds__(128)") != std::string::npos);
}
