#include "backend/cuda/kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backend/cuda/instructions.hpp"
#include "backend/cuda/statements.hpp"
#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"

namespace kv::cuda {
namespace {

constexpr int64_t kWidestAlignment = 32;

constexpr const char* kDynamicSharedText = R"(
extern __shared__ __align__({}) unsigned char dynamic_bytes[];
__device__ __forceinline__ unsigned char* dynamic_shared() {{ return dynamic_bytes; }}
)";

std::vector<ir::SymbolId> slots_of(const ir::Kernel& kernel) {
  std::vector<ir::SymbolId> slots;
  for (size_t id = 0; id < kernel.symbols.size(); ++id) {
    if (kernel.symbols[id].space == ir::Space::Slot) slots.push_back(static_cast<ir::SymbolId>(id));
  }
  return slots;
}

// Swizzles act on addresses, and the blocks of a cluster name each other's slots by theirs. Such slots lie at their
// planned offsets in dynamic shared memory, whose start is aligned for the widest pattern.
bool needs_exact_addresses(const ir::Kernel& kernel) {
  return ir::is_pipelined(kernel) ||
         std::ranges::any_of(kernel.symbols, [](const ir::Symbol& each) { return each.swizzle != 0; });
}

// Of the pointer that stands for a slot in an array of bytes.
std::string slot_pointer(Expressions& expr, ir::Symbol slot) {
  std::string type = type_name(slot.type);
  if (slot.swizzle != 0) {
    expr.use(Helper::Swizzled);
    type = fmt::format("kv::Swizzled<{}, {}, {}, {}>", type, slot.shape.end()[-2].value.get_str(),
                       slot.shape.back().value.get_str(), slot.swizzle);
    slot.shape.resize(slot.shape.size() - 2);
  }
  return slot.shape.size() <= 1 ? type + "*" : type + " (*)" + extents_text(slot, 1);
}

// Slots can be plain __shared__ arrays if none overlays another, and they fit however the compiler pads them.
bool slots_stand_alone(const ir::Kernel& kernel) {
  if (ir::dynamic_slot(kernel) != nullptr || needs_exact_addresses(kernel)) return false;
  const std::vector<ir::SymbolId> slots = slots_of(kernel);
  int64_t padded = 0;
  for (const ir::SymbolId id : slots) {
    const ir::Symbol& slot = kernel.symbols[id];
    padded += (ir::byte_count(slot) + kWidestAlignment - 1) / kWidestAlignment * kWidestAlignment;
    const auto overlays = [&](ir::SymbolId other) {
      return other != id && ir::share_bytes(slot, kernel.symbols[other]);
    };
    if (std::ranges::any_of(slots, overlays)) return false;
  }
  return padded <= kMaxStaticShared;
}

void declare_slots(Expressions& expr, const Statements& statements, Writer& out) {
  const ir::Kernel& kernel = expr.kernel();
  if (slots_of(kernel).empty()) return;
  const bool alone = slots_stand_alone(kernel);
  const std::string arena = alone ? "" : expr.names().fresh("shared_bytes");
  if (dynamic_shared_bytes(kernel) > 0 || ir::dynamic_slot(kernel) != nullptr) {
    expr.use_ptx(fmt::format(kDynamicSharedText, needs_exact_addresses(kernel) ? 1024 : 128));
    out.line(fmt::format("unsigned char* const {} = ptx::dynamic_shared();", arena));
  } else if (!alone) {
    out.line(fmt::format("__shared__ __align__(128) unsigned char {}[{}];", arena, ir::shared_bytes(kernel)));
  }
  const std::vector<int64_t> alignments = ir::required_alignments(kernel);
  for (const ir::SymbolId id : slots_of(kernel)) {
    const ir::Symbol& slot = kernel.symbols[id];
    const std::string name = expr.names().bind(id, slot.name), type = type_name(slot.type);
    const int64_t alignment = alignments[id];
    if (alone) {
      // Sixteen bytes let the compiler merge neighbouring accesses by itself.
      out.line(fmt::format("{}__shared__ __align__({}) {} {}{};", statements.attribute(id),
                           std::max<int64_t>(alignment, 16), type, name, extents_text(slot)));
    } else {
      out.line(fmt::format("{}const auto {} = reinterpret_cast<{}>({} + {});", statements.attribute(id), name,
                           slot_pointer(expr, slot), arena, slot.offset));
    }
  }
}

// Follows the order of execution, taking each branch and running each loop twice.
class BarrierSearch {
 public:
  BarrierSearch(const ir::Kernel& kernel, ir::SymbolId buffer) : kernel_(kernel), buffer_(buffer) {}

  // Whether a barrier may run between two accesses to the buffer.
  bool separates(const std::vector<ir::Stmt>& body, bool in_loop = false) {
    for (const ir::Stmt& stmt : body) {
      const bool loop = stmt.kind == ir::StmtKind::For || stmt.kind == ir::StmtKind::While;
      for (int round = 0; round < (loop && !in_loop ? 2 : 1); ++round) {
        if (is_accessed_by(stmt)) {
          if (barrier_since_access_) return true;
          accessed_ = true;
        }
        if (ir::effects(kernel_, stmt).orders) barrier_since_access_ = accessed_;
        if (separates(stmt.body, in_loop || loop) || separates(stmt.otherwise, in_loop)) return true;
      }
    }
    return false;
  }

 private:
  bool is_accessed_by(const ir::Stmt& stmt) const {
    bool found = false;
    visit_compiled(
        kernel_, stmt, [&](const ir::Access& access) { found = found || access.place->symbol == buffer_; },
        [&](const ir::Expr& expr) { found = found || (expr.op == ir::Op::Read && expr.symbol == buffer_); });
    return found;
  }

  const ir::Kernel& kernel_;
  ir::SymbolId buffer_;
  bool accessed_ = false, barrier_since_access_ = false;
};

std::string kernel_parameter(Expressions& expr, ir::SymbolId id) {
  const ir::Symbol& symbol = expr.symbol(id);
  const std::string type = type_name(symbol.type), name = expr.names()[id];
  if (symbol.space != ir::Space::Buffer) return type + " " + name;
  if (symbol.direction == ir::Direction::In) return fmt::format("const {}* __restrict__ {}", type, name);
  // __restrict__ lets the compiler move accesses across barriers and fences, so threads must not communicate through
  // one.
  const bool communicates = ir::hands_over(expr.kernel()) || ir::is_pipelined(expr.kernel()) ||
                            BarrierSearch(expr.kernel(), id).separates(expr.kernel().body);
  return fmt::format("{}* {}{}", type, communicates ? "" : "__restrict__ ", name);
}

// The descriptors of wgmma live in registers of the whole warp. The compiler computes them there only from values that
// it knows all lanes to share, as it does of a shuffle's result and not of threadIdx.x / 32.
void share_warp_number(Expressions& expr, Writer& out) {
  bool multiplies = false;
  ir::walk(expr.kernel().body,
           [&](const ir::Stmt& stmt) { multiplies = multiplies || stmt.kind == ir::StmtKind::Wgmma; });
  const Range& width = expr.ranges().block(0);
  if (!multiplies || width.low != width.high || width.low % ir::kWarpSize != 0) return;
  const std::string warp = expr.names().fresh("warp_number");
  out.line(fmt::format("[[maybe_unused]] const uint32_t {} = __shfl_sync(0xffffffffu, threadIdx.x / 32, 0);", warp));
  expr.take_warp_from(warp);
}

// setmaxnreg counts from the registers of the launch, so those are fixed. CUDA allows no other bounds beside them.
std::string kernel_attributes(Expressions& expr) {
  const ir::Kernel& kernel = expr.kernel();
  const std::string blocks = kernel.min_blocks > 0 ? fmt::format(", {}", kernel.min_blocks) : "";
  std::string text = kernel.registers > 0
                         ? fmt::format("__maxnreg__({})", kernel.registers)
                         : fmt::format("__launch_bounds__({}{})", expr.ranges().most_threads(), blocks);
  if (!has_clusters(kernel)) return text;
  expr.use_ptx("", kHopperVersion);
  return text + fmt::format(" __cluster_dims__({}, {}, {})", kernel.cluster[0], kernel.cluster[1], kernel.cluster[2]);
}

}  // namespace

bool has_clusters(const ir::Kernel& kernel) {
  bool found = kernel.cluster_size() > 1;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    found = found || stmt.mode == ir::Mode::Cluster || stmt.mode == ir::Mode::Multicast;
  });
  return found;
}

int64_t dynamic_shared_bytes(const ir::Kernel& kernel) {
  const int64_t bytes = ir::shared_bytes(kernel);
  if (ir::dynamic_slot(kernel) != nullptr || needs_exact_addresses(kernel)) return bytes;
  return bytes > kMaxStaticShared && !slots_stand_alone(kernel) ? bytes : 0;
}

ir::Expr bytes_with(const ir::Symbol& dynamic_slot, int64_t before) {
  const auto number = [](int64_t value) { return ir::Expr{.type = ir::Type::Exact, .value = value}; };
  ir::Expr own = {ir::Op::Multiply, ir::Type::Exact, {dynamic_slot.shape[0], number(ir::row_bytes(dynamic_slot))}};
  return before == 0 ? own : ir::Expr{ir::Op::Add, ir::Type::Exact, {number(before), own}};
}

std::string kernel_text(const ir::Kernel& kernel, const std::string& entry, Helpers& helpers) {
  Expressions expr(kernel, Side::Device, helpers);
  std::vector<std::string> parameters;
  for (const ir::SymbolId id : launcher_parameters(kernel)) parameters.push_back(kernel_parameter(expr, id));
  for (const Derived& derived : derived_parameters(kernel)) {
    parameters.push_back("int64_t " + expr.dimension(derived).text);
  }
  for (const ir::TensorMap& map : ir::tensor_maps(kernel))
    parameters.push_back("const __grid_constant__ kv::TensorMap " + expr.tensor_map(map));

  Writer out;
  out.line("extern \"C\" __global__ void " + kernel_attributes(expr));
  out.open(wrapped_call(entry, parameters, ""));
  Statements statements(expr, out);
  declare_slots(expr, statements, out);
  prefetch_tensor_maps(expr, out);
  share_warp_number(expr, out);
  statements.list(kernel.body);
  out.close();
  return out.text();
}

}  // namespace kv::cuda
