#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "machine.hpp"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {
namespace {

constexpr size_t kStackBytes = size_t{256} << 10;
constexpr size_t kLanes = 32;
constexpr size_t kDefaultSharedLimit = size_t{48} << 10;

enum class Waiting { Nothing, Warp, Block, Forever };

struct Copy {
  void* to;
  const void* from;
  int bytes, present;
};

struct Thread {
  ucontext_t context{};
  Waiting waiting = Waiting::Nothing;
  std::vector<Copy> open;
  std::deque<std::vector<Copy>> groups;
  std::array<unsigned char, 64> offered{};
};

struct Block {
  std::vector<Thread> threads;
  size_t current = 0;
  ucontext_t scheduler{};
  void (*body)(const void*) = nullptr;
  const void* closure = nullptr;
  alignas(128) std::array<unsigned char, size_t{256} << 10> shared{};
} block;

Thread& self() { return block.threads[block.current]; }

std::span<Thread> warp_from(size_t first) {
  return std::span(block.threads).subspan(first, std::min(kLanes, block.threads.size() - first));
}

void give_way(Waiting waiting) {
  self().waiting = waiting;
  swapcontext(&self().context, &block.scheduler);
}

void thread_main() {
  block.body(block.closure);
  give_way(Waiting::Forever);
}

bool all_wait(std::span<Thread> threads, Waiting waiting) {
  return std::ranges::all_of(threads, [&](const Thread& thread) { return thread.waiting == waiting; });
}

// A warp runs on alone as far as it can, so a missing block barrier shows.
void run_warp(size_t first) {
  const std::span<Thread> warp = warp_from(first);
  do {
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      block.current = first + lane;
      const auto id = static_cast<unsigned>(block.current);
      threadIdx = {id % blockDim.x, id / blockDim.x % blockDim.y, id / (blockDim.x * blockDim.y)};
      swapcontext(&block.scheduler, &self().context);
    }
  } while (all_wait(warp, Waiting::Warp));
}

void run_block(unsigned char* stacks) {
  block.threads.assign(size_t{blockDim.x} * blockDim.y * blockDim.z, {});
  block.shared.fill(0xff);
  for (Thread& thread : block.threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = stacks, .ss_flags = 0, .ss_size = kStackBytes};
    makecontext(&thread.context, thread_main, 0);
    stacks += kStackBytes;
  }
  do {
    for (size_t first = 0; first < block.threads.size(); first += kLanes) run_warp(first);
  } while (all_wait(block.threads, Waiting::Block));
  if (!all_wait(block.threads, Waiting::Forever)) fail("threads wait at different barriers");
}

}  // namespace

State& state() {
  static State one;
  return one;
}

void fail(const char* problem) {
  std::fprintf(stderr, "CUDA shim: %s\n", problem);
  std::abort();
}

int launch(const Launch& launch, void (*thread)(const void*), const void* closure) {
  ++state().launches;
  state().last = launch;
  if (state().next_error != 0) return std::exchange(state().next_error, 0);
  const size_t opt_in = std::exchange(state().shared_opt_in, 0);
  if (launch.dynamicSmemBytes > std::max(opt_in, kDefaultSharedLimit)) fail("shared memory needs an opt-in");
  gridDim = launch.gridDim;
  blockDim = launch.blockDim;
  const size_t threads = size_t{blockDim.x} * blockDim.y * blockDim.z;
  if (threads == 0 || threads > 1024 || gridDim.x == 0 || gridDim.y == 0 || gridDim.z == 0) fail("invalid launch");
  block.body = thread;
  block.closure = closure;
  const auto stacks = std::make_unique_for_overwrite<unsigned char[]>(threads * kStackBytes);
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block(stacks.get());
    }
  }
  return 0;
}

unsigned char* dynamic_shared() {
  if (state().last.dynamicSmemBytes == 0) fail("the launch asked for no dynamic shared memory");
  return block.shared.data();
}

int lane() { return static_cast<int>(block.current % kLanes); }
void sync_block() { give_way(Waiting::Block); }

void sync_warp(uint32_t mask) {
  if (mask != (uint64_t{1} << warp_from(block.current - lane()).size()) - 1) fail("a mask is not the warp's lanes");
  give_way(Waiting::Warp);
}

void exchange(const void* mine, size_t bytes, void* all) {
  std::memcpy(self().offered.data(), mine, bytes);
  sync_warp(UINT32_MAX);
  auto* next = static_cast<unsigned char*>(all);
  for (const Thread& thread : warp_from(block.current - lane())) next = std::copy_n(thread.offered.data(), bytes, next);
  sync_warp(UINT32_MAX);
}

void copy_async(void* to, const void* from, int bytes, int present) {
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % bytes != 0) fail("a copy is misaligned");
  if (present < 0 || present > bytes) fail("a copy reads more than it writes");
  self().open.push_back({to, from, bytes, present});
}

void commit() { self().groups.push_back(std::exchange(self().open, {})); }

void wait(size_t pending) {
  for (auto& groups = self().groups; groups.size() > pending; groups.pop_front()) {
    for (const Copy& copy : groups.front()) {
      std::memset(copy.to, 0, copy.bytes);
      if (copy.present > 0) std::memcpy(copy.to, copy.from, copy.present);
    }
  }
}

}  // namespace shim
