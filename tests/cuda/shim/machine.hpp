// A GPU on the CPU, for running emitted text in tests. Clusters run in turn, and their threads are fibers that give
// way only at barriers, waits and atomic loads. Anything that CUDA forbids and that shows up here ends the process with
// a message.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

struct dim3 {
  dim3(unsigned along_x = 1, unsigned along_y = 1, unsigned along_z = 1) : x(along_x), y(along_y), z(along_z) {}
  unsigned x, y, z;
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

enum cudaLaunchAttributeID {
  cudaLaunchAttributeIgnore,
  cudaLaunchAttributeCooperative,
  cudaLaunchAttributeClusterDimension
};
struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  struct {
    int cooperative;
    struct {
      unsigned x, y, z;
    } clusterDim;
  } val;
};

namespace shim {

struct Launch {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes = 0;
  void* stream = nullptr;
  cudaLaunchAttribute* attrs = nullptr;
  unsigned numAttrs = 0;
};

inline constexpr int kMostSharedBytes = 232448;

struct State {
  int launches = 0;
  Launch last;
  int shared_opt_in = 0;  // set by cudaFuncSetAttribute, until the next launch
  int next_error = 0;     // what the next launch returns instead of running
};
State& state();

[[noreturn]] void fail(const char* problem);
// `statics` holds the static shared memory, of which each block of a cooperative launch gets a copy.
int launch(const Launch& launch, void (*thread)(const void*), const void* closure, std::span<char> statics = {});
unsigned char* dynamic_shared();
bool is_shared(const void* cell);

// Of dynamic shared memory. As on a GPU, the high bits of an address tell the block, and `shared_cell` ignores them.
uint32_t shared_address(const void* cell);
unsigned char* shared_cell(uint32_t address, int rank);

// Threads meet only at one line of the source.
struct Site {
  int line = 0;
};

int lane();
int thread_number();
int cluster_rank();
void let_others_run();  // of the cluster
void wait_until(const std::function<bool()>& condition);
void when_idle(std::function<void()> work);  // it is done once no thread can go on

// Gives the number of threads that vote for it.
int sync_block(Site site, bool vote = false);
void sync_grid(Site site);
void sync_cluster(Site site);
void named_barrier(int number, int threads, bool waits);

// The lanes of the mask meet, but for those that have ended or do not exist. Each gives `bytes` bytes, and
// `all` gets those of lane l at l * bytes. Returns the lanes that took part.
uint32_t meet(Site site, uint32_t mask, const void* mine = nullptr, size_t bytes = 0, void* all = nullptr);

void whole_warp(const void* mine = nullptr, size_t bytes = 0, void* all = nullptr);  // a meeting of all 32 lanes

enum class Source { Index, Up, Down, Xor };
void shuffle(Site site, uint32_t mask, Source form, void* value, size_t bytes, int operand, int width);
uint32_t ballot(Site site, uint32_t mask, bool vote);

// A thread's asynchronous work, which happens as late as it may: at the wait that covers it.
class Groups {
 public:
  void add(std::function<void()> work) { open_.push_back(std::move(work)); }
  void commit();
  void wait(size_t pending);
  bool is_idle() const;

 private:
  std::vector<std::function<void()>> open_;
  std::deque<std::vector<std::function<void()>>> closed_;
};
enum class Queue { Copies, StoreReads, StoreWrites, Products };
Groups& groups(Queue queue);
bool& has_fenced_products();

void copy_async(void* to, const void* from, int bytes, int present);
void commit();
void wait(size_t pending);

enum class Element { F16, BF16, F32, I8, I32, U8, E4M3, E5M2 };
int width_of(Element element);
double decode(Element element, const void* cell);
double factor(Element element, const void* cell);  // an f32 counts as a tf32
void encode(Element element, double value, void* cell);
void load_matrix(void* to, const void* row, int matrices, bool transposed);
void mma(Element left, Element right, Element output, void* d, const void* a, const void* b);

}  // namespace shim
