#include "tools/report/lessons.hpp"

namespace kv::report {

const std::vector<Lesson>& lessons() {
  static const std::vector<Lesson> kLessons = {
      {"allocated", "A slot is alive wherever it is used, and the slots fit in shared memory",
       "A slot lives from its `shared` declaration to its `free` or the end of its scope, and must outlive every "
       "asynchronous copy into it. After that its bytes may belong to another slot. The slots that are alive together "
       "must fit in the shared memory that --arch gives one block.",
       "Free the slot after its last use, wait for copies before its scope ends, or use smaller tiles.",
       R"(kernel stage(in X: f32[32], out Y: f32[32]) grid(1) block(32) {
  shared s: f32[32];
  s[threadIdx.x] = X[threadIdx.x];
  free s; Y[threadIdx.x] = s[threadIdx.x];
}
)",
       "free s; Y[threadIdx.x] = s[threadIdx.x];", "Y[threadIdx.x] = s[threadIdx.x]; free s;"},

      {"ready", "Every cell is written before it is read",
       "Slots and `out` buffers start undefined. A read needs an earlier write of that cell, by the same thread or by "
       "one that a barrier separates from it. A slot declared in a loop starts undefined in each iteration.",
       "Give the cells past a ragged edge a fill value, or put a barrier between the writes and the reads.",
       R"(kernel pad(in X: f32[N], out Y: f32[32]) grid(1) block(32) {
  shared s: f32[32];
  let t = threadIdx.x;
  if t < N { s[t] = X[t]; }
  Y[t] = s[t];
}
)",
       "if t < N { s[t] = X[t]; }", "s[t] = t < N ? X[t] : 0.0;"},

      {"bounds", "Every index lies inside its dimension",
       "Each index is checked against its own dimension, so a column that spills into the next row is a fault even "
       "where the address stays inside the buffer. The lane operand of a shuffle must lie in 0..32.",
       "Guard the access, give a `load` an `else` value, or state in a `requires` what makes the index valid.",
       R"(kernel twice(inout X: f32[N]) grid(ceil_div(N, 64)) block(64) {
  let i = blockIdx.x * 64 + threadIdx.x;
  X[i] *= 2.0;
}
)",
       "X[i] *= 2.0;", "if i < N { X[i] *= 2.0; }"},

      {"race", "No two threads touch a cell without order, unless both read or both are atomic",
       "Two accesses to a cell by different threads need a barrier between them that both threads execute. `sync` "
       "orders one block and `warp_sync` one warp; only a release and an acquire order two blocks, and a warp does not "
       "run in lockstep. "
       "Writing equal values is a race too. An asynchronous copy counts as an access until it is waited for. "
       "A bulk copy or `wgmma` also needs a proxy fence after an ordinary access.",
       "Add a barrier between the accesses, give each thread its own cells, or make both accesses atomic.",
       R"(kernel reverse(inout X: f32[64]) grid(1) block(64) {
  let other = X[63 - threadIdx.x];
  X[threadIdx.x] = other;
}
)",
       "X[threadIdx.x] = other;", "sync; X[threadIdx.x] = other;"},

      {"barrier", "All threads reach each barrier together",
       "Every thread of a block must reach the same `sync` in the same iteration, and every lane of a warp the same "
       "`warp_sync`, shuffle, vote or tensor-core operation. A thread that has returned does not reach it. On a GPU "
       "the result is a hang or a barrier that orders nothing. Each phase of an mbarrier must get the arrivals that it "
       "counts.",
       "Move the barrier out of conditions that differ between threads, and guard the accesses instead of returning.",
       R"(kernel rotate(inout X: f32[N]) requires N <= 64 grid(1) block(64) {
  let t = threadIdx.x;
  let next = X[(t + 1) % N];
  if t < N { sync; X[t] = next; }
}
)",
       "if t < N { sync; X[t] = next; }", "sync; if t < N { X[t] = next; }"},

      {"overflow", "Integer arithmetic is defined",
       "Signed arithmetic and conversions to a signed type stay in range, no divisor is zero, no shift count is out "
       "of range, and no loop step is below 1. Sizes go up to 2^30, so a product of two sizes needs i64 or a bound.",
       "Compute in i64, bound the sizes in a `requires`, or use unsigned or `wrapping_` arithmetic where it may wrap.",
       R"(kernel area(in X: f32[M, N], out Count: i64[1]) grid(1) block(1) {
  Count[0] = i64(M * N);
}
)",
       "i64(M * N)", "i64(M) * i64(N)"},

      {"launch", "The grid and block are within the GPU's limits",
       "A grid has at most 2^31 - 1 blocks along x and 65535 along y and z. A block has at most 1024 threads, and at "
       "most 64 along z. This must hold at every size that the contract admits.",
       "Put the long dimension on x, loop over a capped grid, or bound the size in a `requires`.",
       R"(kernel clear(out X: f32[R, 32])
  grid(1, R) block(32)
{
  X[blockIdx.y, threadIdx.x] = 0.0;
}
)",
       "grid(1, R)", "requires R <= 65535 grid(1, R)"},

      {"coverage", "Every element of every `out` buffer is written",
       "An `out` buffer starts undefined, and its caller may read all of it after the launch. The usual cause of a gap "
       "is a grid or a loop that rounds down.",
       "Round the grid up with `ceil_div`, or declare the buffer `inout` if the kernel writes only a part of it.",
       R"(kernel ones(out X: f32[N]) grid(N / 64) block(64) {
  let i = blockIdx.x * 64 + threadIdx.x;
  if i < N { X[i] = 1.0; }
}
)",
       "N / 64", "ceil_div(N, 64)"},

      {"alignment", "A vector access starts at a multiple of its width",
       "The row-major offset of a vector access, a copy or a tensor-core tile must be aligned as the instruction "
       "demands. The launcher checks the base address, but every later row depends on the row length.",
       "Require the row length to be a multiple of the width, pad a slot by whole vectors, or use scalar accesses.",
       R"(kernel heads(in X: f32[R, N], out Y: f32[R, 4])
  requires N >= 4
  grid(R) block(1)
{
  Y[blockIdx.x, 0 +: 4] = X[blockIdx.x, 0 +: 4];
}
)",
       "N >= 4", "N % 4 == 0"},

      {"assert", "Every `assert` and `invariant` holds",
       "An `assert` must hold whenever a thread reaches it, and an `invariant` at the start of each iteration. Both "
       "are computed in exact integers, proved, and left out of the emitted code.",
       "Correct the code or the claim, or add the `requires` that the claim depends on.",
       R"(kernel tail(out Rest: i32[N]) grid(N) block(1) {
  let rest = N - 1 - blockIdx.x;
  assert rest > 0;
  Rest[blockIdx.x] = rest;
}
)",
       "rest > 0", "rest >= 0"},

      {"termination", "Every loop ends, and no pipeline hangs",
       "A `while` needs a measure: an integer that is not negative while the loop goes on, and falls in each "
       "iteration. "
       "kverify infers it from the condition, or takes it from `decreases e`. A replay that comes back to an earlier "
       "state refutes the loop. A `for` always ends. A wait for a phase needs all its arrivals and bytes to come, from "
       "threads that do not wait in turn for this one.",
       "Advance the loop in every iteration. If it waits for other threads or follows floats, write `while c "
       "unbounded`.",
       R"(kernel copy(in X: f32[N], out Y: f32[N]) grid(1) block(1) {
  var i = 0;
  while i < N { Y[i] = X[i]; }
}
)",
       "Y[i] = X[i];", "Y[i] = X[i]; i += 1;"},

      {"ensures", "The kernel computes what its `ensures` clauses say",
       "An `ensures` clause speaks of the buffers after the launch, and `old(X[i])` of them before it. Floats are read "
       "as real numbers, so the claim says nothing about rounding. A kernel whose `ensures` is not proved is unknown, "
       "even if every safety property is proved.",
       "Correct the kernel or the clause. To gate on safety alone, name the other properties in --only.",
       R"(kernel add(in X: f32[N], inout Y: f32[N])
  ensures forall i in 0..N: Y[i] == old(Y[i]) + X[i]
  grid(N) block(1)
{
  Y[blockIdx.x] = X[blockIdx.x];
}
)",
       "Y[blockIdx.x] = X[blockIdx.x];", "Y[blockIdx.x] += X[blockIdx.x];"},

      {"timeout", "The time limit ran out",
       "The kernel was neither proved nor refuted within the seconds that --timeout gives each kernel.",
       "Raise --timeout or leave it out: every search is bounded by counted steps anyway."},
      {"memory", "The memory limit ran out",
       "The kernel was neither proved nor refuted within the megabytes that --memory gives each job.",
       "Raise --memory, or unroll less."},
      {"too-large", "The kernel is too large to model",
       "The obligations speak of each integer as one term over the launch's arguments, and some term outgrew the "
       "checker's limits. About 1,000 operations or branches that each depend on the last are enough. No property was "
       "examined.",
       "Write `unroll 1` on a loop that kverify has unrolled, or split the kernel."},
      {"certificate", "The checker rejected the proof",
       "Only the checker can call a kernel proved, and it did not accept the certificate that the prover made. This "
       "is a fault in kverify, and says nothing about the kernel.",
       "Report the kernel to kverify's maintainers."},
      {"removable-barrier", "A barrier is not needed for any property",
       "With --barrier-notes, each `sync` of a proved kernel is taken out in turn and the kernel is proved again. A "
       "barrier that only orders atomics is noted too, although it may change the values that they return.",
       "Remove the barriers that are noted; they can all go together."},
      {"input", "The file or the options are wrong",
       "The file cannot be read, breaks a rule of the language, passes one of its limits, or has a contract that no "
       "launch can meet.",
       "Follow the message."},
      {"internal", "kverify failed", "kverify crashed or broke one of its own rules. The kernel has no verdict.",
       "Report the kernel to kverify's maintainers."},
  };
  return kLessons;
}

}  // namespace kv::report
