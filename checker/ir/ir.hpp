// The core IR: what a certificate holds, what is proved, and what is compiled. validate.hpp enforces the shapes
// described here, and specs/semantics.md gives their meaning.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "checker/ir/target.hpp"
#include "checker/ir/types.hpp"

namespace kv::ir {

// Lines and columns count from 1, columns and lengths in code points. Line 0 means no place.
struct Span {
  int file = 0;  // index into Kernel::files
  int line = 0;
  int column = 0;
  int length = 0;
  auto operator<=>(const Span&) const = default;
};

using SymbolId = int;  // index into Kernel::symbols

// Expressions are scalar and have no effects. Operands have the type of the result unless noted.
// Signed results must fit their type; unsigned ones wrap.
enum class Op {
  Constant,   // `value`: the number, 0 or 1 for a bool, the bit pattern for a float
  Read,       // symbol[args...]: one index of any integer type a dimension; none for a scalar
  Extent,     // i64: dimension `value` of the buffer or slot `symbol`
  ThreadIdx,  // these four are i32, on axis `value` (0, 1 or 2)
  BlockIdx,
  BlockDim,
  GridDim,
  Negate,  // integers and floats, as are the next seven
  Abs,
  Add,
  Subtract,
  Multiply,
  Divide,  // truncates
  Min,
  Max,
  Remainder,   // integers only, up to ShiftRight; takes the dividend's sign
  CeilDivide,  // the exact quotient rounded up, for any signs
  WrappingAdd,
  WrappingSubtract,
  WrappingMultiply,
  BitNot,
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,   // a * 2^n; n has any integer type and lies in 0..width (0..65 for Exact)
  ShiftRight,  // a / 2^n, rounded down
  Equal,       // these six give bool from two operands of one type; bools allow only the first two
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Not,
  And,  // And, Or and Select evaluate only the operands that C would
  Or,
  Select,   // condition, then, else
  Convert,  // from any type. To bool it is `!= 0`. Float to integer truncates and saturates, and NaN gives 0
  Bitcast,  // from a type of the same width; neither is bool or Exact
  Math,     // math_functions()[value]
  Forall,   // bool. `symbol` (Bound) runs over args[0]..args[1] in args[2]. Specifications only
  Sum,      // as Forall, adding up args[2]. `ensures` only
  Old,      // args[0] with the buffers' contents at launch. `ensures` only
  // As Sum, the maximum and the minimum of a float. The range must not be empty.
  Greatest,
  Least,
};
constexpr bool is_fold(Op op) { return op == Op::Sum || op == Op::Greatest || op == Op::Least; }
constexpr bool is_binder(Op op) { return op == Op::Forall || is_fold(op); }

struct MathFunction {
  enum class Signature {
    Float,      // operands and result of one float type
    Predicate,  // bool from a float
    BitCount,   // i32 from a 32-bit or 64-bit integer, between 0 and its width
  };
  std::string_view name;
  int arity = 1;
  Signature signature = Signature::Float;
};
// Certificates store the names, so the order is free.
const std::vector<MathFunction>& math_functions();

struct Expr {
  Op op = Op::Constant;
  Type type = Type::I32;
  std::vector<Expr> args;
  Integer value = 0;
  SymbolId symbol = -1;
  Span span;
  bool operator==(const Expr&) const = default;
};

enum class Space {
  Size,     // launch argument: an i32 in Symbol::least_size()..=kMaxSize
  Scalar,   // launch argument
  Buffer,   // launch argument, in global memory
  Slot,     // shared memory
  Local,    // a thread's scalar, array, fragment or array of fragments; exactly one Declare introduces it
  Counter,  // read-only; exactly one For introduces it
  Bound,    // Exact; exactly one Forall or fold introduces it
};

enum class Direction { In, InOut, Out };

// A wmma operand, spread over the lanes of a warp in an unspecified way.
struct Fragment {
  enum class Role { A, B, Accumulator };  // m x k, k x n and m x n
  Role role = Role::Accumulator;
  int m = 16, n = 16, k = 16;  // 16x16x16, 32x8x16 or 8x32x16
  bool column_major = false;   // A and B only: the layout they are loaded from
  int rows() const { return role == Role::B ? k : m; }
  int columns() const { return role == Role::A ? k : n; }
  // How many each lane holds, as CUDA's `num_elements`. A Move copies between one fragment and so many of a local
  // array.
  int elements(Type type) const {
    return role != Role::Accumulator && type == Type::F16 ? 16 : rows() * columns() / 32;
  }
  bool operator==(const Fragment&) const = default;
};

struct Symbol {
  std::string name;  // an ASCII identifier; only launch arguments must have distinct ones
  Space space = Space::Local;
  Type type = Type::I32;
  // Exact. A buffer's extents read only sizes and scalars; those of a local array are positive Constants. So are a
  // slot's, but for the first extent of at most one slot, which lies after all others.
  std::vector<Expr> shape;
  std::vector<Expr> strides;            // Exact, in elements; only for a buffer that is a strided view
  Direction direction = Direction::In;  // buffers only
  int64_t offset = 0;                   // slots only: bytes from the start of the block's shared memory
  std::optional<Fragment> fragment;     // locals only; no expression reads a fragment
  Span span;
  bool allows_zero = false;  // sizes only
  bool is_mbarrier = false;  // a slot of u64 whose cells only the statements for mbarriers touch
  int swizzle = 0;           // slots only: 32, 64 or 128, for the layout of swizzled_offset(). It has no other meaning
  int least_size() const { return allows_zero ? 0 : 1; }
  bool operator==(const Symbol&) const = default;
};

// The cells that the asynchronous proxy takes, from a place's corner on. asynchronous.hpp has the rules.
struct Box {
  std::vector<int64_t> extents;  // by dimension. Empty for an operand of Wgmma in a slot of one dimension
  bool transposed = false;       // an operand of Wgmma whose rows, and not its columns, run along k
  // In a slot of one dimension the statement gives the layout, in bytes, as a tensor map or a descriptor does.
  int swizzle = 0;
  int64_t leading = 0, stride = 0;
  bool operator==(const Box&) const = default;
};

// `width` neighbours along the last dimension, starting at symbol[indices...].
// A local array with no indices stands for all of it, and `width` is then its number of elements.
// In memory, a width above 1 covers 4, 8 or 16 bytes, and the last stride of a view is the Constant 1.
struct Place {
  SymbolId symbol = -1;
  std::vector<Expr> indices;
  int width = 1;
  Span span;
  std::optional<Box> box;  // only in BulkCopy and Wgmma; the width is then 1
  bool operator==(const Place&) const = default;
};

// "Memory" is a buffer or a slot. A statement evaluates all of its operands before it writes.
enum class StmtKind {
  Declare,  // target: a whole local, every element set to values[0]. It lives to the end of the enclosing list
  Assign,   // target = values[0]. The target is one cell, or any place of a local, which is then filled
  Move,     // target = sources[0]: places of one type and width, local or memory. See also Fragment::elements
  Block,    // body, as a scope
  If,       // values[0], body, otherwise
  For,      // target: a Counter; values: start, end and step, of its type and evaluated once; body; count
  While,    // values[0], body; count. With mode Unbounded, it is not claimed to end
  Break,
  Continue,
  Return,
  // values[0], a specification. Mode Invariant stands at the start of a loop's body. So does Decreases, once in a While
  // that must end: its operand is no condition, but the Exact measure of the loop.
  Assert,
  // target: a slot, without indices. Starts a generation that lasts to a Free in the same list, or to the list's end.
  // Several may name one slot, if their lifetimes are apart. Using a slot outside them is valid IR, and a fault.
  Allocate,
  Free,         // target: a slot that an earlier Allocate of the same list names; freeing it twice is a fault
  Materialize,  // target: a slot, without indices, all of whose cells must be ready. It accesses nothing
  // With mode Any or All (bool) or Count (i32) the block also votes on values[0], into the target, a local scalar.
  Sync,
  // WarpSync and Warp may end their values with a u32 mask of the lanes that take part. Without one, these are the
  // thread's own run of `count` lanes: 1, 2, 4, 8 or 16, or 0 for the whole warp. Only a shuffle may have both.
  WarpSync,
  // Updates the memory cell sources[0] with values[0] (for AtomicCas: expected, desired; for AtomicLoad: none).
  // The target, a local scalar, is optional and gets the old value; a load has one, and a store has none.
  // It is atomic among the threads of its `reach`, and its `ordering` is not Sequential.
  Atomic,
  // target: a local scalar. Shuffles: values are the value and the lane operand (of any integer type).
  // Ballot (u32), Any and All (bool): values[0] is the predicate.
  Warp,
  // target: a slot; sources[0]: a buffer; 4, 8 or 16 bytes. With mode ZeroFill, elements outside the buffer become 0.
  // With mode Partial, only the first values[0] bytes (an i32, from 0 to all) are read, and the rest become 0.
  CopyAsync,
  // Each thread has three queues: mode None is that of CopyAsync, Bulk of BulkCopy into a buffer, and Products of
  // Wgmma.
  Commit,
  Wait,  // count: how many of the newest groups may stay in flight. Mode BulkRead completes only their reads
  // wmma. The memory place has width 1, at least two dimensions, and names the corner of a tile in the last two.
  // Mode RowMajor covers rows() x columns() of them, ColumnMajor covers columns() x rows().
  // With values[0], an i32 pitch, the memory has one dimension, and the tile's lines start so many elements apart.
  LoadTile,   // target: one fragment; sources[0]: memory
  StoreTile,  // target: memory; sources[0]: one accumulator
  // ldmatrix. sources[0]: this lane's 16-byte row of a slot; target: 4, 8 or 16 bytes of a local array, for 1, 2 or 4
  // matrices. Elements have 2 bytes, or 1 without mode Transposed.
  LoadMatrix,
  // target += sources[0] x sources[1], by the whole warp. Either three fragments (wmma), or places of local arrays in
  // the layout of mma.sync: 4 sums, 16 bytes and 8 bytes, for m16n8 and 32 bytes of k. f16 accumulates in f16 or f32,
  // i8 in i32, which wraps, and the other floats in f32. An f32 operand counts as tf32: its low 13 bits are ignored.
  Mma,
  Fence,  // reach; ordering, which is not Relaxed
  // In the next three, sources[0] is an mbarrier. Reach Device stands for the cluster's scope.
  InitBarrier,  // values[0]: the arrivals of a phase, an i32. With mode Invalidate and no value, it ends the mbarrier
  // values, each an i32: arrivals, which may be 0; bytes to expect; and optionally the rank of the block whose mbarrier
  // is meant. Without a rank, a local u64 as the target gets the token of the phase.
  Arrive,
  Await,  // values[0]: the parity of the phase, a u32 of 0 or 1; with mode Token, its token
  // values[0]: the barrier's number, an i32; count: its threads. With mode ArriveOnly the warp does not wait.
  NamedSync,
  // Between a buffer and a slot. Either both places have a box, which is clipped to the buffer, or values[0] is a
  // number of bytes, an i32. Into a slot, sources[1] is the mbarrier that counts the bytes; with mode Multicast, the
  // last value is a u32 mask of the ranks that get them.
  BulkCopy,
  ProxyFence,  // between ordinary accesses and those of BulkCopy and Wgmma. With mode SharedOnly, to slots alone
  // target = sources[0] x sources[1], plus the target if the bool values[0] is set, by a whole warpgroup. The target is
  // this thread's part of 64 x n sums. sources[1] has a box in a slot; sources[0] too, or is a part of a local array.
  Wgmma,
  WgmmaFence,
  SetRegisters,  // count: the registers of each thread of the warpgroup from here on
};

constexpr bool uses_tensor_cores(StmtKind kind) { return kind >= StmtKind::LoadTile && kind <= StmtKind::Mma; }

enum class Mode {
  None,
  Invariant,
  AtomicAdd,  // i32 u32 i64 u64 f16 f32 f64, and bf16 from sm_80
  AtomicMin,  // i32 u32 i64 u64, as are And, Or, Xor and Cas
  AtomicMax,
  AtomicAnd,
  AtomicOr,
  AtomicXor,
  AtomicExchange,  // i32 u32 i64 u64 f32
  AtomicCas,
  Shuffle,
  ShuffleUp,
  ShuffleDown,
  ShuffleXor,
  Ballot,
  Any,
  All,
  Count,
  ZeroFill,
  RowMajor,
  ColumnMajor,
  Transposed,
  Partial,
  AtomicLoad,  // integers and floats of 4 or 8 bytes, as is Store
  AtomicStore,
  Unbounded,
  Decreases,
  AtomicInc,  // u32: adds 1, or gives 0 to a cell that has reached the operand
  Grid,       // a Sync of all blocks, which makes the launch cooperative
  Cluster,    // a Sync of the blocks of a cluster
  Bulk,
  BulkRead,
  Products,
  Invalidate,
  Token,
  ArriveOnly,
  Multicast,
  SharedOnly,
};

enum class Reach { Device, Block };

// PTX's .relaxed, .acquire, .release, .acq_rel and .sc.
enum class Ordering { Relaxed, Acquire, Release, AcquireRelease, Sequential };
constexpr bool acquires(Ordering ordering) { return ordering != Ordering::Relaxed && ordering != Ordering::Release; }
constexpr bool releases(Ordering ordering) { return ordering >= Ordering::Release; }

constexpr bool is_shuffle(Mode mode) { return mode >= Mode::Shuffle && mode <= Mode::ShuffleXor; }

inline constexpr int64_t kUnrollFully = -1;

struct Stmt {
  StmtKind kind = StmtKind::Block;
  Mode mode = Mode::None;
  std::optional<Place> target;
  std::vector<Place> sources;
  std::vector<Expr> values;
  std::vector<Stmt> body;
  std::vector<Stmt> otherwise;
  int64_t count = 0;  // on a loop, advice to the CUDA compiler: an unroll factor, kUnrollFully, or 0 for none
  Span span;
  Reach reach = Reach::Device;
  Ordering ordering = Ordering::Relaxed;
  bool operator==(const Stmt&) const = default;
};

// A specification (clause, shape or assertion) computes in Exact: machine integers occur in it only as the operand
// of a Convert to Exact, or of a Bitcast or Math. An assertion may read anything in scope, as an ordinary read.
struct Clause {
  Expr condition;
  std::string text;  // as the user wrote it, for messages; it has no meaning
  bool operator==(const Clause&) const = default;
};

struct Setting {
  std::string name, value;  // a compile-time parameter, for messages
  bool operator==(const Setting&) const = default;
};

// A launch is admitted when, evaluated in this order:
//  1. each size lies in its range, and each precondition that reads no buffer holds, first to last;
//  2. each extent and stride lies in 0..=kMaxBufferBytes, and no buffer spans more than kMaxBufferBytes;
//  3. each precondition that reads a buffer holds, first to last;
//  4. a written buffer overlaps no other, and each base address has its required_alignments().
// If an extent of the grid is 0, nothing runs and the launch limits do not apply.
struct Kernel {
  std::string name;
  std::vector<std::string> files;  // without folders, so that a certificate does not depend on where it was made
  std::vector<Setting> settings;
  Target target;
  std::vector<Symbol> symbols;  // buffers, sizes and scalars each stand in the order of their declaration
  std::vector<Clause> preconditions;
  std::vector<Clause> postconditions;
  std::array<Expr, 3> grid, block;  // Exact, over sizes and scalars
  int min_blocks = 0;               // advice to the CUDA compiler: leave registers for so many resident blocks
  std::vector<Stmt> body;
  Span span;
  std::array<int64_t, 3> cluster = {1, 1, 1};  // blocks on each axis. Ranks count them with x fastest
  int registers = 0;                           // of each thread at launch; set exactly if it has a SetRegisters
  int64_t cluster_size() const { return cluster[0] * cluster[1] * cluster[2]; }
  bool operator==(const Kernel&) const = default;
};

}  // namespace kv::ir
