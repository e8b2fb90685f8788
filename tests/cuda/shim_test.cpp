// The shim ends the process at what CUDA forbids of masks and pipelines. Without that, agreeing with it would say
// little.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <functional>

#include "cuda/shim/engines.hpp"
#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

// What the shim says of a block of 40 threads.
std::string complaint(const std::function<void(int lane)>& body) {
  const Workspace folder;
  const pid_t child = fork();
  if (child == 0) {
    if (std::freopen((folder / "log").c_str(), "w", stderr) == nullptr) _exit(1);
    std::setvbuf(stderr, nullptr, _IONBF, 0);
    std::signal(SIGABRT, [](int) { _exit(0); });
    shim::state() = {};
    const auto enter = [](const void* closure) { (*static_cast<decltype(&body)>(closure))(shim::lane()); };
    shim::launch({1, 40, 1024}, enter, &body);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  REQUIRE(status == 0);
  return replaced(replaced(folder.read("log"), "CUDA shim: ", ""), "\n", "");
}

void read_lane(uint32_t mask, int source, int width = 32) {
  int value = 0;
  shim::shuffle({}, mask, shim::Source::Index, &value, sizeof(value), source, width);
}

}  // namespace

TEST_CASE("the shim checks masks") {
  const std::string apart = "threads wait at different barriers", absent = "a shuffle reads a lane that takes no part";
  CHECK(complaint([](int lane) { shim::meet({}, lane < 4 ? 0xfU : ~0xfU); }).empty());
  CHECK(complaint([](int) { shim::meet({}, 0xffff); }) == "a lane is not in its own mask");
  CHECK(complaint([](int lane) { shim::meet({}, lane == 0 ? 3U : ~0U); }) == apart);
  CHECK(complaint([](int lane) { shim::meet({lane % 2}, ~0U); }) == apart);
  CHECK(complaint([](int lane) { shim::sync_block({lane % 2}); }) == apart);
  CHECK(complaint([](int) { read_lane(~0U, 7); }).empty());
  CHECK(complaint([](int) { read_lane(~0U, 8); }) == absent);  // the last warp has 8 lanes
  CHECK(complaint([](int lane) { read_lane(lane < 4 ? 0xfU : ~0xfU, 0); }) == absent);
  CHECK(complaint([](int) { read_lane(~0U, 0, 12); }) == "a shuffle's width is not a power of two up to 32");
}

TEST_CASE("the shim checks pipelines") {
  alignas(16) static const std::array<uint64_t, 2> row = {5, 6};
  const auto by_one_thread = [](const std::function<void(uint64_t * cells)>& body) {
    return complaint([&](int) {
      if (shim::thread_number() == 0) body(reinterpret_cast<uint64_t*>(shim::dynamic_shared()));
    });
  };
  const auto load_expecting = [&](int bytes) {
    return by_one_thread([&](uint64_t* cells) {
      shim::init_barrier(cells, 1);
      shim::arrive(cells, 1, bytes);
      shim::load_bytes(cells + 2, row.data(), sizeof(row), cells, shim::kOwnBlock);
      if (cells[2] == row[0]) shim::fail("early");
      shim::await_parity(cells, 0);
      if (cells[3] == row[1]) shim::fail("loaded");
    });
  };
  CHECK(load_expecting(16) == "loaded");
  CHECK(load_expecting(32) == "threads wait at different barriers");
  CHECK(by_one_thread([](uint64_t* cells) { shim::arrive(cells, 1, 0); }) == "an mbarrier is not initialised");
  CHECK(by_one_thread([](uint64_t* cells) { shim::arrive(cells, 1, 0, 1); }) ==
        "the cluster has no block of that rank");
  CHECK(by_one_thread([](uint64_t* cells) { shim::store_bytes(cells + 2, cells, 16); }) ==
        "a block ends while a store reads its memory");
  CHECK(by_one_thread([](uint64_t* cells) { shim::store_bytes(cells + 4, cells + 1, 16); }) ==
        "a bulk copy is misaligned");
}

}  // namespace kv::test
