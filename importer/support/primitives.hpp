// The only calls that the lifter knows, beside LLVM's smin, smax, umin, umax, abs, fabs, minnum and maxnum. Library
// functions, NVVM intrinsics and inline PTX are all rewritten to these and to plain instructions.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <optional>
#include <string>

namespace kv::importer {

// Operands in capitals are constants of any integer type. MODE is an ir::Mode, and TYPE an ir::Type.
// An address is a pointer of any address space, or an integer that was made from one.
// A result or operand called `bytes` may have any type of that size: the lifter reads values as bytes in a row.
enum class Primitive {
  Coordinate,  // (ir::Op, AXIS): i32
  Arbitrary,   // (values that must be set...): any type. A value of which nothing is known, a new one each time
  Math,        // (INDEX into ir::math_functions(), operands...): a float, an i1 or an i32
  InSpace,     // (address, SPACE): i1. Whether it points into NVPTX's address space SPACE
  InForm,    // (address, IS_CONVERTED): i1. Whether it has the form that such an instruction takes, as `cvta` gives it
  IsInside,  // (address in shared memory): i1. Whether it lies in its object, or at its end

  Assert,    // (i1): what fails is a fault of `assert`
  Prove,     // (i1): likewise, but never assumed
  Requires,  // (i1): assumed, if the kernel itself says so
  Refuse,    // (): any type. Reaching it makes the kernel unknown. See refuse()

  Sync,      // ()
  GridSync,  // ()
  SyncVote,  // (MODE, i1): i1, or i32 for Count
  WarpSync,  // (i32 mask)
  Shuffle,   // (MODE, 4 bytes, i32 lane operand in 0..32, WIDTH, i32 mask): 4 bytes
  Vote,      // (MODE, i1, i32 mask): i1, or i32 for Ballot
  Converge,  // (): all 32 lanes of the warp must execute it together. It orders nothing
  Fence,     // (ir::Reach, ir::Ordering)

  CopyAsync,  // (address to, address from, BYTES, i32 bytes to read); the rest becomes 0
  Commit,     // ()
  Wait,       // (COUNT)

  LoadMatrix,  // (MODE None or Transposed, address): 4, 8 or 16 bytes
  Mma,         // (TYPE of a and b, TYPE of c, 16 bytes a, 8 bytes b, bytes c): as c. The shapes of ir::StmtKind::Mma
  // wmma. A fragment's registers are the bytes of its `x` in CUDA's class. The pitch is an i32, in elements.
  LoadTile,   // (ir::Fragment::Role, M, TYPE, MODE RowMajor or ColumnMajor, address, pitch): registers
  StoreTile,  // (M, TYPE, MODE, address, pitch, registers)
  TileMma,    // (M, TYPE of a and b, TYPE of c, MODE of a, MODE of b, registers a, b, c): as c

  Join,   // (values...): their bytes in a row, least significant first
  Slice,  // (value, BYTE): the bytes of the result's size from there on

  // Made by importer/prepare alone, but for Unset of kAssemblyOutput.
  Argument,   // (INDEX into Prepared::arguments)
  Unset,      // (INDEX into Prepared::locals): the value of a local that has none
  Forget,     // (alloca, INDEX): from here on the local has no value. With a third operand, its life is over
  Apart,      // (address, address, bytes, IS_ASSIGNMENT, ALIGNMENT): a copy's ranges are the same, or do not overlap
  Restrict,   // (pointer): the same, as the value of a `__restrict__` variable. None is left for the lifter
  ReadOnly,   // (pointer): the same, which is the address of a `const` local. None is left for the lifter
  Exclusive,  // (pointer): i1. True. It is `__restrict__`, so no barrier or fence orders any access to its object
  Distinct,   // (pointer, address or number): i1. True, or refused: the first is `__restrict__`, and one is written

  // Hopper's pipelines, from here to the end.
  InitBarrier,    // (address, i32 arrivals)
  EndBarrier,     // (address)
  Arrive,         // (ir::Reach, address, i32 arrivals, i32 bytes, Remoteness, i32 rank): i64, the token
  Await,          // (ir::Reach, address, MODE None or Token, i32 parity or i64 token)
  NamedSync,      // (MODE None or ArriveOnly, i32 number, THREADS or 0 for the whole block)
  ClusterSync,    // ()
  ClusterExtent,  // (AXIS): i32
  Elect,          // (): a result rests on which lane `elect.sync` takes
  BulkCopy,       // (address in shared memory, address in global memory, i32 bytes, [mbarrier of a load, [i32 mask]])
  TensorCopy,     // (address, tensor map, i32 coordinates joined, [mbarrier of a load, [i32 mask]])
  CommitGroup,    // (MODE)
  WaitGroup,      // (MODE, COUNT)
  ProxyFence,     // (MODE)
  WgmmaFence,     // ()
  SetRegisters,   // (IS_INCREASE, COUNT)
  // (TYPE of the sums, of a, of b, IS_TRANSPOSED a, b, i1 accumulates, sums, a, b). The library gives registers joined,
  // and descriptors. importer/prepare puts addresses there, and adds (BYTES of the sums, DESCRIPTOR of a, of b), which
  // lack their start. An `a` in registers gets no descriptor, and kInRegisters in its place.
  Wgmma,
  Mention,  // (address): an `asm` statement names this register of `wgmma`, and does nothing with it

  // None of these is left for the lifter.
  TryWait,        // (as Await): i1
  MapRank,        // (address, i32 rank): the address in that block of the cluster
  ClusterArrive,  // (IS_RELAXED)
  ClusterWait,    // ()
  InitFence,      // ()
  Held,           // (address): the register that is this cell, as an operand of an `asm` statement
  PutBack,        // (address, register): the end of that statement
};

inline bool is_of_pipeline(Primitive primitive) { return primitive >= Primitive::InitBarrier; }

enum class Remoteness { Own, MayBeRemote, Remote };
inline constexpr int64_t kInRegisters = -1;

// In Prepared::locals, what stands for an output that its `asm` statement does not set.
inline constexpr int64_t kAssemblyOutput = 0;

llvm::CallInst* call(llvm::IRBuilderBase& builder, Primitive primitive, llvm::Type* result,
                     llvm::ArrayRef<llvm::Value*> operands = {});
std::optional<Primitive> primitive_of(const llvm::Value* value);

// `construct` completes "line 3 has ...".
llvm::CallInst* refuse(llvm::IRBuilderBase& builder, llvm::Type* result, const std::string& construct);
std::string refused_construct(const llvm::CallInst& refusal);

// An Assert that the user did not write. `fault` says what is wrong if it fails, and is empty for any other.
void assert_that(llvm::IRBuilderBase& builder, llvm::Value* condition, const std::string& fault);
std::string fault_of(const llvm::CallInst& assertion);

}  // namespace kv::importer
