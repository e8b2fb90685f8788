// Finding Clang and CUDA's headers, the cache of the shim, and ending early.
#include "import/verdicts.hpp"

namespace kv::test {
namespace {

constexpr const char* kVerifyRacy = " kverify verify k.cu --only race --grid 1 --block 8";

struct RacyProject : Workspace {
  RacyProject() {
    write("k.cu", "#ifndef STEP\n#define STEP 0\n#endif\n__global__ void k(int* a) { a[threadIdx.x * STEP] = 1; }\n");
  }
};

}  // namespace

TEST_CASE("a missing Clang or Toolkit is an error that says how to get it") {
  const RacyProject folder;
  check_outcome(folder.run(std::string("KVERIFY_CLANG=./none") + kVerifyRacy), 2, "`./none` is not found");
  check_outcome(folder.run(std::string("KVERIFY_CLANG=true") + kVerifyRacy), 2, "apt install clang-22");
  check_outcome(folder.run(std::string("CUDA_HOME=$PWD") + kVerifyRacy), 2, "cuda-cudart-dev");
}

TEST_CASE("the cache changes no verdict, whatever its state") {
  const RacyProject folder;
  const std::string cached = std::string("XDG_CACHE_HOME=$PWD/cache") + kVerifyRacy;
  check_verdicts(folder.run(std::string("XDG_CACHE_HOME=/dev/null") + kVerifyRacy), {"refuted: k"});
  check_verdicts(folder.run(cached + " >first &\n" + cached + " >second; wait; cat first second"),
                 {"refuted: k", "refuted: k"});
  CHECK(folder.run("ls cache/kverify/*.pch").status == 0);

  // The shim includes this header, so the precompiled one is not what nvcc would see.
  folder.write("own/time.h", "#include_next <time.h>\n#define STEP 1\n");
  check_verdicts(folder.run(cached + " -I own"), {"proved: k"});

  REQUIRE(folder.run("truncate -s 100000 cache/kverify/*.pch").status == 0);
  check_verdicts(folder.run(cached), {"refuted: k"});
  CHECK(folder.run("find cache -name '*.pch' -size -200k").out.empty());
}

TEST_CASE("Clang ends with the importer, and no file is left behind") {
  const RacyProject folder;
  folder.write("slow-clang", "#!/bin/sh\necho $$ $PPID >ids.new && mv ids.new ids && exec sleep 60\n");
  const Execution run =
      folder.run(std::string("chmod +x slow-clang; mkdir tmp; TMPDIR=$PWD/tmp KVERIFY_CLANG=./slow-clang") +
                 kVerifyRacy + R"( >/dev/null 2>&1 &
      for i in $(seq 600); do [ -e ids ] && break; sleep 0.05; done
      read clang importer <ids && kill -9 $importer && wait
      for i in $(seq 200); do grep -qs '^State:.[^Z]' /proc/$clang/status || { echo ended; break; }; sleep 0.05; done
      ls tmp)");
  CHECK(run.out == "ended\n");
}

}  // namespace kv::test
