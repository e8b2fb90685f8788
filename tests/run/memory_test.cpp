#include "execute/run/memory.hpp"

#include "project.hpp"

namespace kv::test {
namespace {

TEST_CASE("the headroom is the least that the machine and each control group leave") {
  const Workspace root;
  const auto left = [&] { return run::headroom(root / "").bytes; };
  root.write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:     90 kB\nSwapFree: 10 kB\n");
  CHECK(left() == 102400);

  root.write("proc/self/cgroup", "4:memory:/old\n3:cpuset:/other\n0::/user/a:b\n");
  root.write("sys/fs/cgroup/user/a:b/memory.max", "max\n");
  CHECK(left() == 102400);
  root.write("sys/fs/cgroup/user/memory.max", "50000\n");
  root.write("sys/fs/cgroup/user/memory.stat", "anon_thp 5\nanon 1000\nfile 40000\n");
  CHECK(left() == 49000);
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "30000\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 2000\n");
  CHECK(left() == 28000);
  CHECK(run::headroom(root / "").limit == "under the limit of the control group");
}

TEST_CASE("run refuses what memory cannot hold, with all that the launch takes") {
  const Project project;
  project.write("fill.kv", R"(
    kernel fill(out Y: f32[N]) grid(N) block(1) { Y[blockIdx.x] = 1.0; }
    kernel first(in X: f32[N], out Y: f32[1]) grid(1) block(1) { Y[0] = X[0]; }
    kernel private(out Y: f32[1024]) grid(1) block(1024) { var a: f32[60000] = 0.0; Y[threadIdx.x] = a[0]; }
    program both(out Y: f32[1], n: i32) requires 1 <= n && n <= 1 << 30 {
      buffer T: f32[n];
      launch fill(T);
      launch first(T, Y);
    })");
  const std::string command = "ulimit -d 400000 && kverify run fill.kv --device cpu --random ";
  project.expect(command + "--arg n=1000", 0, "ran both");
  // Each would fit if only its buffers counted.
  project.expect(command + "--kernel fill --size N=67108864", 2, "this launch needs 512 MiB of memory");
  project.expect(command + "--arg n=41943040", 2, "this launch needs 480 MiB of memory");
  project.expect(command + "--kernel private", 2, "is available under `ulimit -d`");
  project.expect("truncate -s 1G huge.npy && " + command + "--kernel first --in X=huge.npy", 2,
                 "reading huge.npy needs 2.0 GiB of memory");
}

}  // namespace
}  // namespace kv::test
