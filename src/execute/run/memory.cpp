#include "execute/run/memory.hpp"
#include "execute/run/npy.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include "base/diagnostics/input_error.hpp"
#include "checker/ir/query.hpp"
#include "execute/programs/schedule.hpp"

namespace kv::run {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kKibibyte = 1024;

// The number after `key` in a file of such lines or, with no key, the file's only one. A limit of "max" is none.
std::optional<uint64_t> number_in(const fs::path& file, const std::string& key = "") {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string first;
    if (!key.empty()) words >> first;
    if (uint64_t number = 0; first == key && words >> number) return number;
  }
  return std::nullopt;
}

void lower_to(Headroom& least, uint64_t limit, uint64_t used, const char* name) {
  if (const uint64_t left = limit - std::min(limit, used); left < least.bytes) least = {left, name};
}

// Each group above the process's own limits it too. Cached files give way, so they do not count as used.
void lower_to_control_groups(Headroom& least, const fs::path& root) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(std::getline(std::getline(groups, id, ':'), controllers, ':'), path);) {
    const bool is_unified = controllers.empty();
    if (!is_unified && controllers != "memory") continue;
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      const fs::path folder = root / "sys/fs/cgroup" / controllers / group;
      if (const auto limit = number_in(folder / (is_unified ? "memory.max" : "memory.limit_in_bytes"))) {
        lower_to(least, *limit, number_in(folder / "memory.stat", is_unified ? "anon" : "total_rss").value_or(0),
                 "under the limit of the control group");
      }
      if (group.empty()) break;
    }
  }
}

Integer span_bytes(const ir::Symbol& buffer, const interpreter::Shape& shape) {
  return shape.span * ir::bytes(buffer.type);
}

// The interpreter writes to copies of the buffers, and holds the slots and locals of one block in cells of its own.
Integer interpreter_bytes(const ir::Kernel& kernel, const interpreter::Geometry& geometry, bool is_proved) {
  constexpr int64_t kSlotCellBytes = 128, kLocalCellBytes = 8, kRecordBytes = 64;
  const int64_t threads = geometry.block[0] * geometry.block[1] * geometry.block[2];
  Integer bytes = 0;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Symbol& symbol = kernel.symbols[id];
    if (symbol.space == ir::Space::Buffer && symbol.direction != ir::Direction::In) {
      const interpreter::Shape& shape = geometry.buffers.at(id);
      bytes += is_proved ? span_bytes(symbol, shape) : Integer(shape.span) * kRecordBytes;
    } else if (symbol.space == ir::Space::Slot) {
      const int64_t row = ir::row_bytes(symbol) / ir::bytes(symbol.type);
      bytes += kSlotCellBytes * (ir::is_dynamic(symbol) ? geometry.dynamic_extent * row : ir::element_count(symbol));
    } else if (symbol.space == ir::Space::Local) {
      const int64_t cells = symbol.fragment ? symbol.fragment->elements(symbol.type) : 1;
      bytes += Integer(kLocalCellBytes * cells * threads) * ir::element_count(symbol);
    }
  }
  return bytes;
}

// A program works on a copy of its buffers, and each launch on a copy of its own.
Integer program_bytes(const program::Program& program, const interpreter::Launch& call,
                      const interpreter::Geometry& geometry, bool is_proved) {
  Integer most = 0;
  for (const program::Launch& launch : program.launches) {
    const ir::Kernel& kernel = program.kernels[launch.kernel];
    const programs::Step step = programs::step_of(program, launch, call, geometry);
    if (!step.breach.empty() || !step.admission.runnable()) break;  // the run ends here
    Integer bytes = interpreter_bytes(kernel, step.admission.geometry, is_proved);
    for (const auto& [id, given] : launch.buffers) {
      bytes += span_bytes(program.frame.symbols[given], geometry.buffers.at(given));
    }
    most = std::max(most, bytes);
  }
  for (const auto& [id, shape] : geometry.buffers) {
    if (!program.regions.contains(id)) most += span_bytes(program.frame.symbols[id], shape);
  }
  return most + programs::workspace(program, geometry).bytes;
}

std::string amount_text(const Integer& bytes) {
  const double mebibytes = bytes.get_d() * 0x1p-20;
  return mebibytes < 1024 ? fmt::format("{:.0f} MiB", mebibytes) : fmt::format("{:.1f} GiB", mebibytes / 1024);
}

}  // namespace

Headroom headroom(const fs::path& root) {
  Headroom least{Integer(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE), "on this machine"};
  if (const auto available = number_in(root / "proc/meminfo", "MemAvailable:")) {
    least.bytes = kKibibyte * (*available + number_in(root / "proc/meminfo", "SwapFree:").value_or(0));
  }
  lower_to_control_groups(least, root);
  const auto lower_to_resource = [&](auto resource, const char* usage, const char* name) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
    lower_to(least, limit.rlim_cur, kKibibyte * number_in(root / "proc/self/status", usage).value_or(0), name);
  };
  lower_to_resource(RLIMIT_AS, "VmSize:", "under `ulimit -v`");
  lower_to_resource(RLIMIT_DATA, "VmData:", "under `ulimit -d`");
  return least;
}

Integer bytes_needed(const ir::Kernel& kernel, const program::Program* program, const Request& request,
                     const interpreter::Launch& call, const interpreter::Geometry& geometry) {
  Integer held = 0;
  Integer passing = program ? program_bytes(*program, call, geometry, request.is_proved)
                            : interpreter_bytes(kernel, geometry, request.is_proved);
  for (const auto& [id, shape] : geometry.buffers) {
    if (program && program->regions.contains(id)) continue;
    const ir::Symbol& buffer = kernel.symbols[id];
    const auto input = request.inputs.find(id);
    const bool is_given = input != request.inputs.end();
    if (!is_given || input->second.array.type != buffer.type || !buffer.strides.empty())
      held += span_bytes(buffer, shape);

    // What each element takes for a moment: to be spread out, or to be sorted for a tolerance, widened or saved.
    int64_t each = is_given && !buffer.strides.empty() ? int64_t{2} * ir::bytes(buffer.type) : 0;
    if (buffer.direction != ir::Direction::In) {
      const bool takes_double = request.expected.contains(id) || is_saved_as_f32(buffer.type);
      each = std::max<int64_t>(each, ir::bytes(takes_double ? ir::Type::F64 : buffer.type));
    }
    Integer bytes = each;
    for (const int64_t extent : shape.extents) bytes *= extent;
    passing = std::max(passing, bytes);
  }
  return held + passing;
}

void require_memory(const std::string& what, const Integer& bytes) {
  const Headroom room = headroom();
  if (bytes <= room.bytes) return;
  throw UsageError(fmt::format("{} needs {} of memory, and {} is available {}", what, amount_text(bytes),
                               amount_text(room.bytes), room.limit));
}

}  // namespace kv::run
