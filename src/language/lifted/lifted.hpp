// What `kverify-import` is asked, and what it answers: kernels that no contract or launch constrains yet, and the
// launches that the host code makes. specs/import.md says what they mean.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostics/diagnostic.hpp"

namespace kv::lifted {

struct Request {
  std::string path;
  std::vector<std::string> include_folders, definitions;  // -I and -D
  std::optional<std::string> kernel;                      // only those of this name
  std::map<std::string, std::string> settings;            // template arguments
  ir::Target target;
  std::set<Property> only;                    // if not empty, the kernels are good for these properties alone
  bool wants_launches = true;                 // the host side is compiled only for them
  std::map<std::string, std::string> edited;  // by its path in File::sources, text to read in place of a file's own

  bool checks(Property property) const { return only.empty() || only.contains(property); }
};

// A number or pointer among the arguments of a kernel: a parameter, or a member of one.
struct ArgumentPosition {
  int parameter = 0;
  int64_t byte = 0;
  auto operator<=>(const ArgumentPosition&) const = default;
};

// Beside its arguments, a launch has numbers for the extents of its cluster, and for each tensor map a pointer and
// numbers. One that is missing is not known.
constexpr ArgumentPosition cluster_position(int axis) { return {-1, axis}; }
constexpr ArgumentPosition map_position(int map, int64_t field = 0) { return {-2 - map, field}; }

// The arguments of `cuTensorMapEncodeTiled`, by their bytes in a map as the importer lays it out. Arrays are as there.
struct MapField {
  static constexpr int64_t kAddress = 0, kMark = 8, kExtents = 16, kStrides = 56;  // of 8 bytes each
  static constexpr int64_t kBox = 88, kRank = 108, kType = 112, kSwizzle = 116, kIsPlain = 120, kEnd = 124;  // of 4
  // The mark, if the fields are those of a call in sight, and if the file makes no map at all.
  static constexpr int64_t kEncoded = 0x6b76'6d61'7021, kGiven = 1;
  static constexpr int kMostDimensions = 5;
};

// The cells of a buffer whose extents nobody has stated. No GPU has that much, and the contract's limit allows it.
inline constexpr int64_t kUnstatedExtent = int64_t{1} << 44;

// What a buffer, slot or scalar argument of a lifted kernel stands for.
struct Origin {
  enum class Kind {
    Argument,       // `position`. As a buffer it has one dimension, of kUnstatedExtent
    Variable,       // a __device__, __constant__ or static __shared__ variable, with its own extents
    DynamicShared,  // one dimension, with all the shared memory that the other slots leave
    Indirect,       // one buffer for all that pointers kept in global memory reach. Nothing can give its extents
    IsNull,         // a bool: whether the pointer at `position` is null
    Address,        // a u64 that stands for the address of an object, of which nothing is known
    Arbitrary,      // an f64 whose bits the obligations take for a new unknown value at each use
    Unset,          // a slot that nothing writes, which is read where a local has no value
    TensorMap,    // the buffer behind the map at `position`. Its extents, and the boxes of its copies, are yet to come
    DynamicPart,  // a slot that is cut out of the dynamic shared memory
    // Scalars that stand for what binding will know.
    DynamicBytes,   // of the dynamic shared memory
    BoxBytes,       // of the map at `position`
    ClusterExtent,  // at `position`
  };
  Kind kind = Kind::Argument;
  ArgumentPosition position;
  std::string name;  // as a contract comment spells it. The symbol's differs if the kernel language has taken that
  // What the source says that a pointer or variable holds, without array extents. 0 bytes for `void`.
  std::string element_spelling;
  int64_t element_bytes = 0;
  std::optional<ir::Type> element_type;   // if it is a number, half types included
  bool is_restricted = false;             // a `__restrict__` parameter
  std::set<ir::Span> cached_reads;        // those that take it to be constant, as `__ldg` does
  std::set<ir::Span> exclusive_accesses;  // those that `__restrict__` frees from a barrier or fence
  int64_t alignment = 0;                  // what a slot of a pipeline certainly has, in bytes
  int64_t needed_alignment = 1;           // of its start, for accesses to members, which the IR makes one by one
  bool is_split = false;                  // dynamic shared memory, all of whose accesses go to its parts

  bool is_placeholder() const { return kind >= Kind::DynamicBytes; }
};

// A specification over Launch::unknowns, which its symbols index.
using HostExpr = ir::Expr;

struct HostPointer {
  int allocation = -1;  // pointers of one launch that have the same are known to lie in one object. -1 if it is null
  HostExpr offset;      // in bytes, from a point that those pointers share
  std::optional<HostExpr> bytes;  // from that point to the end of the object, if its allocation starts there in sight
  std::optional<int64_t> most_bytes;  // likewise, of any other object that is known. 0 for the host's own memory
  bool is_lost = false;  // no caller gives it, and `most_bytes` is of the smallest allocation that it may lie in
};

// What decides one of the host's unknown values.
enum class Basis {
  Given,     // a caller or the environment, so it may be anything
  Called,    // a function of another file or of a library
  Computed,  // the file's own code, in a way that is not followed exactly
  Lost,      // perhaps that code, by way of memory or a call that is not followed
};

// One way in which the host reaches a launch. It covers every such launch in which the host has no overflow.
struct Launch {
  ir::Span site;
  std::vector<ir::Span> callers;        // the calls on the way, innermost first
  std::vector<ir::Symbol> unknowns;     // integer or bool Scalars, with distinct names that the user will recognise
  std::vector<HostExpr> conditions;     // all hold at the launch
  std::vector<HostExpr> defined;        // that a host operation behind these values does not overflow, at its span
  std::array<HostExpr, 3> grid, block;  // a launch whose values lie outside the limits runs nothing
  HostExpr shared_bytes;
  // Integers are their bit patterns read as signed or as unsigned, so a use must wrap them into its own type.
  // An argument that is missing may have any value.
  std::map<ArgumentPosition, HostExpr> numbers;
  std::map<ArgumentPosition, int> number_bytes;  // on the host
  std::map<ArgumentPosition, HostPointer> pointers;
  // The floats that the file may decide: the bit patterns that each can have, or kUnknownFloat.
  std::map<ArgumentPosition, std::set<Integer>> floats;
  static constexpr int kUnknownFloat = -1;

  std::map<ir::SymbolId, Basis> unfollowed;  // the unknowns that are not Given
  // The conditions that test a value which may have overflowed. The first `tested_demands` of `defined` are theirs.
  std::set<int> unsafe_conditions;
  int tested_demands = 0;
  bool is_cooperative = false;  // surely
  // The most that `cudaFuncSetAttribute` may have been asked to allow. 0 if there is no such call.
  int64_t allowed_shared_bytes = 0;
  bool is_allowance_exact = false;
};

// Words for a fault that the IR can only state indirectly, such as a write to constant memory.
struct Remark {
  Property property = Property::Assert;
  ir::Span span;
  std::string message;
};

struct Kernel {
  // Valid once it has a grid and a block, and its slots have offsets. With an obstacle it has only its name,
  // settings, target and span.
  ir::Kernel kernel;
  std::optional<Diagnostic> obstacle;
  int first_line = 0;                            // of its declaration, in the file of its span
  std::map<std::string, std::string> constants;  // the integer macros and constants that its contract comment names
  std::optional<int64_t> most_threads;           // of __launch_bounds__; a larger block runs nothing

  std::map<ir::SymbolId, Origin> origins;  // of each buffer, slot and scalar argument
  std::set<ir::Span> requirements;         // the Asserts that stand for __requires, and are always assumed
  std::vector<Remark> remarks;
  std::set<std::string> terms;      // what the translation takes for granted
  int64_t static_shared_bytes = 0;  // at most, with the padding up to the dynamic shared memory
  bool needs_cluster = false;       // it uses its cluster, whose extents are left to the launch

  std::vector<Launch> launches;
  std::vector<Label> unread_launches;  // places that may launch it in ways that `launches` lacks, each with the reason
  std::vector<Diagnostic> notes;
};

struct File {
  Sources sources;  // the file itself, then the headers that spans name
  std::vector<Kernel> kernels;
  std::vector<InputError> errors;
  std::set<std::string> settings_used;
  std::vector<std::string> included;  // every header that was read, but for the system's and CUDA's
};

std::string encode(const Request& request);
std::string encode(const File& file);
// These throw UsageError if the bytes come from another build.
Request decode_request(std::string_view bytes);
File decode_file(std::string_view bytes);

}  // namespace kv::lifted
