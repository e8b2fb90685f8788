// A program: launches that run one after another on one stream. specs/programs.md gives the rules and their reasons.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::program {

inline constexpr size_t kMaxLaunches = 1024;
inline constexpr int64_t kWorkspaceAlignment = 256;  // of the workspace and of each region in it

// The keys are the kernel's symbols: all of its launch arguments.
struct Launch {
  size_t kernel = 0;                             // index into Program::kernels
  std::map<ir::SymbolId, ir::SymbolId> buffers;  // the frame's buffer that each one is given
  // Specifications over the frame's sizes and scalars: Exact for an integer, and otherwise of the argument's type.
  std::map<ir::SymbolId, ir::Expr> values;
  ir::Span span;  // in the frame's files
  bool operator==(const Launch&) const = default;
};

struct Program {
  // The program's name, target and contract, as a kernel with no body. Temporaries are among its `out` buffers.
  ir::Kernel frame;
  // The memory plan: each temporary, with the region of the workspace that it starts at. Regions lie end to end, and
  // each is as large as its largest temporary.
  std::map<ir::SymbolId, size_t> regions;
  std::vector<ir::Kernel> kernels;
  std::vector<Launch> launches;
  bool operator==(const Program&) const = default;
};

// Throws ir::InvalidKernel unless the program has the form above. The functions below rely on it.
void validate(const Program& program);

// The first and last launch that is given the buffer, if any is.
struct Lifetime {
  size_t first = 0, last = 0;
  bool overlaps(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};
std::optional<Lifetime> lifetime(const Program& program, ir::SymbolId buffer);

// The temporaries of each region, in the workspace's order.
std::vector<std::vector<ir::SymbolId>> workspace_layout(const Program& program);

// The most that any launch asks of the buffer's base address, in bytes.
int64_t required_alignment(const Program& program, ir::SymbolId buffer);

// As ir::contract_lines(), with the temporaries and the launches in place of the grid and block.
std::vector<std::string> contract_lines(const Program& program);

// Without the kernels, which a certificate holds with their proofs.
nlohmann::json to_json(const Program& program);
// Throws as ir::kernel_from_json() does.
Program program_from_json(const nlohmann::json& document);

}  // namespace kv::program
