#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <set>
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

enum class Waiting { Nothing, Turn, Warp, Block, Grid, Forever };

struct Copy {
  void* to;
  const void* from;
  int bytes, present;
};

// Where a thread waits, what it brings, and what it is told when it may go on.
struct Meeting {
  int line = 0;
  uint32_t mask = 0;
  const void* mine = nullptr;
  size_t bytes = 0;
  void* all = nullptr;
  bool vote = false;
  uint32_t outcome = 0;  // the lanes that met, or the block's votes
};

struct Thread {
  ucontext_t context{};
  Waiting waiting = Waiting::Nothing;
  std::vector<Copy> open;
  std::deque<std::vector<Copy>> groups;
  Meeting meeting;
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

// Lets the lanes that `wanted` names go on, if they have all come.
bool release_team(std::span<Thread> warp, const Meeting& wanted) {
  std::vector<size_t> team;
  uint32_t present = 0;
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    const Thread& thread = warp[lane];
    if ((wanted.mask >> lane & 1) == 0 || thread.waiting == Waiting::Forever) continue;
    if (thread.waiting != Waiting::Warp || thread.meeting.mask != wanted.mask || thread.meeting.line != wanted.line)
      return false;
    team.push_back(lane);
    present |= 1U << lane;
  }
  for (const size_t lane : team) {
    Meeting& meeting = warp[lane].meeting;
    for (size_t i = 0; meeting.bytes > 0 && i < team.size(); ++i) {
      std::memcpy(static_cast<unsigned char*>(meeting.all) + team[i] * meeting.bytes, warp[team[i]].meeting.mine,
                  meeting.bytes);
    }
    meeting.outcome = present;
    warp[lane].waiting = Waiting::Nothing;
  }
  return true;
}

// A warp runs on alone as far as it can, and so does one team of it, so that a missing barrier shows.
void run_warp(size_t first) {
  const std::span<Thread> warp = warp_from(first);
  const auto releases = [&](const Thread& thread) {
    return thread.waiting == Waiting::Warp && release_team(warp, thread.meeting);
  };
  do {
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      if (warp[lane].waiting != Waiting::Nothing) continue;
      block.current = first + lane;
      const auto id = static_cast<unsigned>(block.current);
      threadIdx = {id % blockDim.x, id / blockDim.x % blockDim.y, id / (blockDim.x * blockDim.y)};
      swapcontext(&block.scheduler, &self().context);
    }
  } while (std::ranges::any_of(warp, releases));
}

bool release_turns() {
  bool any = false;
  for (Thread& thread : block.threads) {
    if (thread.waiting != Waiting::Turn) continue;
    thread.waiting = Waiting::Nothing;
    any = true;
  }
  return any;
}

bool release_block() {
  const auto has_come = [](const Thread& thread) {
    return thread.waiting == Waiting::Block && thread.meeting.line == block.threads[0].meeting.line;
  };
  if (!std::ranges::all_of(block.threads, has_come)) return false;
  const auto votes = std::ranges::count_if(block.threads, [](const Thread& thread) { return thread.meeting.vote; });
  for (Thread& thread : block.threads) {
    thread.meeting.outcome = votes;
    thread.waiting = Waiting::Nothing;
  }
  return true;
}

void start_block(unsigned char* stacks) {
  block.threads.assign(size_t{blockDim.x} * blockDim.y * blockDim.z, {});
  block.shared.fill(0xff);
  for (Thread& thread : block.threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = stacks, .ss_flags = 0, .ss_size = kStackBytes};
    makecontext(&thread.context, thread_main, 0);
    stacks += kStackBytes;
  }
}

// Tells whether it has ended. Otherwise it waits at a barrier of the grid.
bool run_block() {
  do {
    for (size_t first = 0; first < block.threads.size(); first += kLanes) run_warp(first);
  } while (release_turns() || release_block());
  const auto waits = [](const Thread& thread) {
    return thread.waiting == Waiting::Grid && thread.meeting.line == block.threads[0].meeting.line;
  };
  if (std::ranges::all_of(block.threads, waits)) return false;
  const auto has_ended = [](const Thread& thread) { return thread.waiting == Waiting::Forever; };
  if (!std::ranges::all_of(block.threads, has_ended)) fail("threads wait at different barriers");
  const unsigned char* beyond = block.shared.data() + state().last.dynamicSmemBytes;
  const size_t rest = block.shared.size() - state().last.dynamicSmemBytes;
  if (beyond[0] != 0xff || std::memcmp(beyond, beyond + 1, rest - 1) != 0) {
    fail("a block wrote more dynamic shared memory than the launch asked for");
  }
  return true;
}

// A block of a cooperative launch, while the others run.
struct Resident {
  dim3 index;
  std::unique_ptr<unsigned char[]> stacks;
  std::vector<Thread> threads;
  std::vector<unsigned char> shared;
  std::vector<char> statics;
};

void run_together(std::vector<Resident>& residents, std::span<char> statics) {
  while (!residents.empty()) {
    std::set<int> lines;  // where each block stopped; 0 at the end
    for (Resident& resident : residents) {
      blockIdx = resident.index;
      if (resident.threads.empty()) {
        start_block(resident.stacks.get());
      } else {
        block.threads = std::move(resident.threads);
        std::ranges::copy(resident.shared, block.shared.begin());
        std::ranges::copy(resident.statics, statics.begin());
        for (Thread& thread : block.threads) thread.waiting = Waiting::Nothing;
      }
      lines.insert(run_block() ? 0 : block.threads[0].meeting.line);
      resident.threads = std::exchange(block.threads, {});
      resident.shared.assign(block.shared.begin(), block.shared.end());
      resident.statics.assign(statics.begin(), statics.end());
    }
    if (lines.size() > 1) fail("blocks wait at different barriers");
    if (lines.contains(0)) residents.clear();
  }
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

int launch(const Launch& launch, void (*thread)(const void*), const void* closure, std::span<char> statics) {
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
  const auto new_stacks = [&] { return std::make_unique_for_overwrite<unsigned char[]>(threads * kStackBytes); };
  const auto stacks = new_stacks();
  const bool is_cooperative =
      launch.numAttrs == 1 && launch.attrs->id == cudaLaunchAttributeCooperative && launch.attrs->val.cooperative != 0;
  std::vector<Resident> residents;
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
        if (is_cooperative) {
          residents.push_back({blockIdx, new_stacks()});
          continue;
        }
        start_block(stacks.get());
        if (!run_block()) fail("a barrier of the grid needs a cooperative launch");
      }
    }
  }
  run_together(residents, statics);
  return 0;
}

unsigned char* dynamic_shared() { return block.shared.data(); }

// Shared memory is static, and so part of a loaded file. Buffers lie on the heap.
bool is_shared(const void* cell) {
  Dl_info file{};
  return dladdr(cell, &file) != 0;
}

int lane() { return static_cast<int>(block.current % kLanes); }

void let_others_run() { give_way(Waiting::Turn); }

int sync_block(Site site, bool vote) {
  self().meeting = {.line = site.line, .vote = vote};
  give_way(Waiting::Block);
  return static_cast<int>(self().meeting.outcome);
}

void sync_grid(Site site) {
  self().meeting = {.line = site.line};
  give_way(Waiting::Grid);
}

uint32_t meet(Site site, uint32_t mask, const void* mine, size_t bytes, void* all) {
  if ((mask >> lane() & 1) == 0) fail("a lane is not in its own mask");
  self().meeting = {site.line, mask, mine, bytes, all};
  give_way(Waiting::Warp);
  return self().meeting.outcome;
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
