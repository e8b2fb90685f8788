// What kverify has to say about one place, as plain data. Every output format draws this one value.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/diagnostics/input_error.hpp"
#include "base/diagnostics/source.hpp"
#include "checker/ir/ir.hpp"

namespace kv {

struct Label {
  ir::Span span;
  std::string text;
};

// Replaces the code points of `span` with `text`. The span lies on one line, and its length is 0 for an insertion.
struct TextEdit {
  ir::Span span;
  std::string text;
};

// The kernel is proved once all the edits are made. They do not overlap, and their places are in the unedited text.
struct Fix {
  enum class Kind {
    Code,      // it changes what the kernel does, and may add to the contract too
    Requires,  // it only adds preconditions
    Extents,   // it states the extents of buffers, with any preconditions that they need
  };
  std::string description;  // "add `sync;` after line 19"
  std::vector<TextEdit> edits;
  Kind kind = Kind::Code;
  std::string precondition = {};  // that it adds, if any: "n >= 1"
};

struct NamedInteger {
  std::string name;
  std::string value;  // decimal
};

struct TraceStep {
  std::string action;  // "read", "sync"...
  ir::Span span;
  std::string text;    // "writes `As[0, 1]` when k0 = 16"
  int tile_cell = -1;  // index into TilePicture::cells, if the step touches one
  bool is_barrier = false;
};

// What one thread did from the last barrier up to its part in the fault.
struct ThreadTrace {
  std::string name;  // "thread (1, 0)"
  std::array<int64_t, 3> block{}, thread{};
  std::vector<TraceStep> steps;
  int64_t steps_left_out = 0;
};

// A window on the last two dimensions of a buffer or slot, at the moment of the fault.
struct TilePicture {
  enum class Cell { Unwritten, Written, Padding, Contested, ContestedPadding, Outside };
  std::string symbol;
  std::vector<int64_t> shape, origin;
  int columns = 0;
  std::vector<Cell> cells;  // row by row; empty if there is no picture
  int fault_cell = -1;
};

// An array of mbarriers, in the block where a fault showed.
struct RingPicture {
  struct Stage {
    bool is_initialised = false;
    int64_t phase = 0;                 // the one that has yet to end
    int64_t count = 0, pending = 0;    // of its arrivals
    int64_t bytes = 0;                 // expected, and not yet there
    std::vector<std::string> waiting;  // "threads 128..256"
  };
  std::string symbol;
  std::vector<Stage> stages;
};

// What a diagnostic is about, where that is no property.
enum class Cause { Input, Internal, Timeout, Memory, TooLarge, Certificate, Contract, Import, RemovableBarrier, Hang };

struct Code {
  std::variant<Cause, Property> which;

  Code(Cause cause = Cause::Input) : which(cause) {}
  Code(Property property) : which(property) {}
  std::optional<Property> property() const;
  bool operator==(const Code&) const = default;
};
std::string name(const Code& code);

// How a finding stands to --baseline.
enum class Listing { NoBaseline, New, Listed };

struct Diagnostic {
  enum class Kind {
    Refuted,   // a replayed fault
    Unknown,   // neither proved nor refuted
    Input,     // the user's file or options are wrong
    Internal,  // kverify is wrong
    Note,
  };
  Kind kind = Kind::Input;
  Code code;
  std::string message;
  std::vector<Label> labels;        // the main place first; none if it concerns the whole file
  std::vector<NamedInteger> sizes;  // of the replayed launch, with the integer scalars
  std::vector<ir::Span> launch;     // in host code: the launch that it concerns, then the calls on the way there
  std::vector<std::string> notes;
  std::string help;
  std::vector<Fix> fixes;
  std::vector<ThreadTrace> threads;
  TilePicture tile;
  ir::SymbolId symbol = -1;  // the buffer, slot or array of a fault, if it has one
  Listing listing = Listing::NoBaseline;
  bool is_repeat = false;   // a note that an earlier kernel of the run has too
  bool is_unusual = false;  // a fault that was seen only at unusual arguments, such as 0 or a product past 2^31
  std::vector<RingPicture> rings;

  ir::Span span() const { return labels.empty() ? ir::Span{} : labels.front().span; }
};

Diagnostic to_diagnostic(const InputError& error);
Diagnostic internal_error(std::string message, ir::Span span = {});

// The text of `file` with the edits made.
std::string apply_edits(const SourceFile& file, std::vector<TextEdit> edits);

}  // namespace kv
