// A folder with some kernels and arrays, in which a test runs the built tools.
#pragma once

#include "execute/run/npy.hpp"
#include "fixtures.hpp"
#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {

struct Project : Workspace {
  Project() {
    write("matmul.kv", contents("examples/matmul.kv"));
    write("racy.kv", contents("examples/faulty/missing_barrier.kv"));
    write("gather.kv", contents("tests/corpus/core/gather.kv"));
    write("saxpy.kv", contents("tests/corpus/core/saxpy.kv"));
    save("a.npy", array_of(ir::Type::F32, {2, 3}, {1, 2, 3, 4, 5, 6}));
    save("b.npy", array_of(ir::Type::F32, {3, 2}, {1, 0, 0, 1, 1, 1}));
  }

  void save(const std::string& name, const run::Array& array) const { write(name, run::npy_bytes(array)); }
  run::Array load(const std::string& name) const { return run::parse_npy(read(name)); }

  // The status, and a part of what it prints.
  void expect(const std::string& command, int status, const std::string& part) const {
    const Execution execution = run(command);
    INFO(command << "\n" << execution.out << execution.err);
    CHECK(execution.status == status);
    CHECK((execution.out + execution.err).find(part) != std::string::npos);
  }
};

inline const std::string kWithMock =
    "LD_LIBRARY_PATH=" + shell_word(std::filesystem::path(KVERIFY_MOCK_DRIVER).parent_path()) + " ";

inline constexpr const char* kNeedsSm80 = R"(
  kernel staged(in X: f32[4], out Y: f32[1]) grid(1) block(1) {
    shared s: f32[4];
    copy_async s[0 +: 4] from X[0 +: 4];
    commit;
    wait 0;
    Y[0] = s[0];
  })";

}  // namespace kv::test
