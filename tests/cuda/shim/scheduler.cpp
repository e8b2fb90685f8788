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

constexpr size_t kClusterBlocks = 8;
constexpr uint32_t kFirstSharedAddress = 1024, kRankBit = 24;

enum class Waiting { Nothing, Turn, Condition, Warp, Block, Cluster, Grid, Forever };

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
  const std::function<bool()>* condition = nullptr;
  std::array<Groups, 4> queues;
  bool has_fenced_products = false;
  Meeting meeting;
};

struct NamedBarrier {
  int threads = 0, arrived = 0, rounds = 0;
};

struct Block {
  alignas(1024) std::array<unsigned char, size_t{256} << 10> shared{};
  dim3 index;
  std::vector<Thread> threads;
  std::array<NamedBarrier, 16> barriers{};
};

// The blocks that run now.
struct Cluster {
  std::span<Block> blocks;
  size_t rank = 0, thread = 0;  // of the one that runs
  std::deque<std::function<void()>> idle_work;
  ucontext_t scheduler{};
  void (*body)(const void*) = nullptr;
  const void* closure = nullptr;
} cluster;

Block& block() { return cluster.blocks[cluster.rank]; }
Thread& self() { return block().threads[cluster.thread]; }

std::span<Thread> warp_from(size_t first) {
  return std::span(block().threads).subspan(first, std::min(kLanes, block().threads.size() - first));
}

void give_way(Waiting waiting) {
  self().waiting = waiting;
  swapcontext(&self().context, &cluster.scheduler);
}

void thread_main() {
  cluster.body(cluster.closure);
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
      cluster.thread = first + lane;
      const auto id = static_cast<unsigned>(cluster.thread);
      threadIdx = {id % blockDim.x, id / blockDim.x % blockDim.y, id / (blockDim.x * blockDim.y)};
      swapcontext(&cluster.scheduler, &self().context);
    }
  } while (std::ranges::any_of(warp, releases));
}

bool release_block() {
  const auto has_come = [](const Thread& thread) {
    return thread.waiting == Waiting::Block && thread.meeting.line == block().threads[0].meeting.line;
  };
  if (!std::ranges::all_of(block().threads, has_come)) return false;
  const auto votes = std::ranges::count_if(block().threads, [](const Thread& thread) { return thread.meeting.vote; });
  for (Thread& thread : block().threads) {
    thread.meeting.outcome = votes;
    thread.waiting = Waiting::Nothing;
  }
  return true;
}

bool all_wait(Waiting waiting) {
  const int line = cluster.blocks[0].threads[0].meeting.line;
  const auto waits = [&](const Thread& thread) {
    return thread.waiting == waiting && (waiting == Waiting::Forever || thread.meeting.line == line);
  };
  return std::ranges::all_of(cluster.blocks,
                             [&](const Block& each) { return std::ranges::all_of(each.threads, waits); });
}

// Wakes the threads that wait so, and tells whether there were any.
bool release(Waiting waiting) {
  bool any = false;
  for (Block& each : cluster.blocks) {
    for (Thread& thread : each.threads) {
      if (thread.waiting != waiting || (waiting == Waiting::Condition && !(*thread.condition)())) continue;
      thread.waiting = Waiting::Nothing;
      any = true;
    }
  }
  return any;
}

bool do_idle_work() {
  if (cluster.idle_work.empty()) return false;
  cluster.idle_work.front()();
  cluster.idle_work.pop_front();
  return true;
}

// Gives the end of the stacks that it takes.
unsigned char* start_block(Block& started, dim3 index, unsigned char* stacks) {
  started.index = index;
  started.threads.assign(size_t{blockDim.x} * blockDim.y * blockDim.z, {});
  started.shared.fill(0xff);
  started.barriers = {};
  for (Thread& thread : started.threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = stacks, .ss_flags = 0, .ss_size = kStackBytes};
    makecontext(&thread.context, thread_main, 0);
    stacks += kStackBytes;
  }
  return stacks;
}

void end_block(Block& ended) {
  for (Thread& thread : ended.threads) {
    if (!thread.queues[static_cast<size_t>(Queue::StoreReads)].is_idle())
      fail("a block ends while a store reads its memory");
    thread.queues[static_cast<size_t>(Queue::StoreWrites)].wait(0);
  }
  const unsigned char* beyond = ended.shared.data() + state().last.dynamicSmemBytes;
  const size_t rest = ended.shared.size() - state().last.dynamicSmemBytes;
  if (beyond[0] != 0xff || std::memcmp(beyond, beyond + 1, rest - 1) != 0) {
    fail("a block wrote more dynamic shared memory than the launch asked for");
  }
}

// Tells whether it has ended. Otherwise it waits at a barrier of the grid.
bool run_cluster() {
  for (bool moves = true; moves;) {
    moves = false;
    for (cluster.rank = 0; cluster.rank < cluster.blocks.size(); ++cluster.rank) {
      blockIdx = block().index;
      for (size_t first = 0; first < block().threads.size(); first += kLanes) run_warp(first);
      moves = release_block() || moves;
    }
    if (moves || release(Waiting::Condition) || (all_wait(Waiting::Cluster) && release(Waiting::Cluster))) {
      moves = true;
    } else {
      moves = do_idle_work();
      moves = release(Waiting::Turn) || moves;
    }
  }
  if (all_wait(Waiting::Grid)) return false;
  if (!all_wait(Waiting::Forever)) fail("threads wait at different barriers");
  std::ranges::for_each(cluster.blocks, end_block);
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
  Block& only = cluster.blocks[0];
  while (!residents.empty()) {
    std::set<int> lines;  // where each block stopped; 0 at the end
    for (Resident& resident : residents) {
      if (resident.threads.empty()) {
        start_block(only, resident.index, resident.stacks.get());
      } else {
        only.index = resident.index;
        only.threads = std::move(resident.threads);
        std::ranges::copy(resident.shared, only.shared.begin());
        std::ranges::copy(resident.statics, statics.begin());
        release(Waiting::Grid);
      }
      lines.insert(run_cluster() ? 0 : only.threads[0].meeting.line);
      resident.threads = std::exchange(only.threads, {});
      resident.shared.assign(only.shared.begin(), only.shared.end());
      resident.statics.assign(statics.begin(), statics.end());
    }
    if (lines.size() > 1) fail("blocks wait at different barriers");
    if (lines.contains(0)) residents.clear();
  }
}

dim3 cluster_shape(const Launch& launch) {
  if (launch.numAttrs == 0 || launch.attrs->id != cudaLaunchAttributeClusterDimension) return {};
  const auto [x, y, z] = launch.attrs->val.clusterDim;
  if (x * y * z < 1 || size_t{x} * y * z > kClusterBlocks || gridDim.x % x != 0 || gridDim.y % y != 0 ||
      gridDim.z % z != 0)
    fail("invalid cluster");
  return {x, y, z};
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
  static std::array<Block, kClusterBlocks> blocks;
  const dim3 shape = cluster_shape(launch);
  cluster.blocks = std::span(blocks).first(size_t{shape.x} * shape.y * shape.z);
  cluster.body = thread;
  cluster.closure = closure;
  const auto new_stacks = [&] {
    return std::make_unique_for_overwrite<unsigned char[]>(cluster.blocks.size() * threads * kStackBytes);
  };
  const auto stacks = new_stacks();
  const bool is_cooperative =
      launch.numAttrs == 1 && launch.attrs->id == cudaLaunchAttributeCooperative && launch.attrs->val.cooperative != 0;
  std::vector<Resident> residents;
  for (unsigned z = 0; z < gridDim.z; z += shape.z) {
    for (unsigned y = 0; y < gridDim.y; y += shape.y) {
      for (unsigned x = 0; x < gridDim.x; x += shape.x) {
        if (is_cooperative) {
          residents.push_back({{x, y, z}, new_stacks()});
          continue;
        }
        unsigned char* unused = stacks.get();
        for (unsigned rank = 0; rank < cluster.blocks.size(); ++rank) {
          const dim3 index = {x + rank % shape.x, y + rank / shape.x % shape.y, z + rank / (shape.x * shape.y)};
          unused = start_block(cluster.blocks[rank], index, unused);
        }
        if (!run_cluster()) fail("a barrier of the grid needs a cooperative launch");
      }
    }
  }
  run_together(residents, statics);
  return 0;
}

unsigned char* dynamic_shared() { return block().shared.data(); }

uint32_t shared_address(const void* cell) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(cell) - reinterpret_cast<uintptr_t>(dynamic_shared());
  if (offset >= state().last.dynamicSmemBytes) fail("an address is not in dynamic shared memory");
  return cluster.rank << kRankBit | (kFirstSharedAddress + offset);
}

unsigned char* shared_cell(uint32_t address, int rank) {
  const uint32_t offset = address % (1U << kRankBit) - kFirstSharedAddress;
  if (offset >= state().last.dynamicSmemBytes) fail("an address is not in dynamic shared memory");
  if (rank < 0 || rank >= std::ssize(cluster.blocks)) fail("the cluster has no block of that rank");
  Block& home = cluster.blocks[rank];
  const auto has_ended = [](const Thread& thread) { return thread.waiting == Waiting::Forever; };
  if (cluster.rank != static_cast<size_t>(rank) && std::ranges::all_of(home.threads, has_ended))
    fail("the memory of a block is used after its end");
  return &home.shared[offset];
}

// Shared memory is static, and so part of a loaded file. Buffers lie on the heap.
bool is_shared(const void* cell) {
  Dl_info file{};
  return dladdr(cell, &file) != 0;
}

int lane() { return static_cast<int>(cluster.thread % kLanes); }
int thread_number() { return static_cast<int>(cluster.thread); }
int cluster_rank() { return static_cast<int>(cluster.rank); }

void wait_until(const std::function<bool()>& condition) {
  self().condition = &condition;
  if (!condition()) give_way(Waiting::Condition);
}

void when_idle(std::function<void()> work) { cluster.idle_work.push_back(std::move(work)); }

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

void whole_warp(const void* mine, size_t bytes, void* all) {
  if (meet({}, UINT32_MAX, mine, bytes, all) != UINT32_MAX) fail("an instruction of the whole warp lacks some lanes");
}

void sync_cluster(Site site) {
  self().meeting = {.line = site.line};
  give_way(Waiting::Cluster);
}

void named_barrier(int number, int threads, bool waits) {
  whole_warp();
  NamedBarrier& barrier = block().barriers.at(number);
  if (barrier.arrived > 0 && barrier.threads != threads) fail("a named barrier has two counts");
  const int round = barrier.rounds;
  barrier.threads = threads;
  if (++barrier.arrived == threads) barrier = {.rounds = round + 1};
  if (waits) wait_until([&] { return barrier.rounds != round; });
}

void Groups::commit() { closed_.push_back(std::exchange(open_, {})); }

void Groups::wait(size_t pending) {
  for (; closed_.size() > pending; closed_.pop_front()) {
    for (const std::function<void()>& work : closed_.front()) work();
  }
}

bool Groups::is_idle() const {
  return open_.empty() && std::ranges::all_of(closed_, [](const auto& group) { return group.empty(); });
}

Groups& groups(Queue queue) { return self().queues.at(static_cast<size_t>(queue)); }
bool& has_fenced_products() { return self().has_fenced_products; }

void copy_async(void* to, const void* from, int bytes, int present) {
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % bytes != 0) fail("a copy is misaligned");
  if (present < 0 || present > bytes) fail("a copy reads more than it writes");
  groups(Queue::Copies).add([=] {
    std::memset(to, 0, bytes);
    if (present > 0) std::memcpy(to, from, present);
  });
}

void commit() { groups(Queue::Copies).commit(); }
void wait(size_t pending) { groups(Queue::Copies).wait(pending); }

}  // namespace shim
