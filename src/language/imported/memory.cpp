#include "language/imported/memory.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "checker/ir/effects.hpp"
#include "checker/ir/names.hpp"
#include "checker/ir/query.hpp"
#include "language/imported/pipelines.hpp"
#include "language/imported/redirection.hpp"
#include "language/imported/staleness.hpp"
#include "passes/rewrite/build.hpp"

namespace kv::imported {
namespace {

class MemoryBinder {
 public:
  MemoryBinder(Frame& frame, const Choice& choice, Premises& premises, Bound& bound)
      : frame_(frame), kernel_(frame.kernel), choice_(choice), premises_(premises), bound_(bound) {}

  Unsized run() {
    for (const auto& [id, origin] : frame_.source.lifted.origins) {
      if (origin.kind == lifted::Origin::Kind::IsNull) settle_null(id, origin);
      if (origin.kind == lifted::Origin::Kind::Address) align_address(id, origin);
      if (kernel_.symbols[id].space == ir::Space::Buffer) state(id, origin);
    }
    std::vector<std::vector<ir::SymbolId>> united;
    for (const std::vector<ir::SymbolId>& pointers : frame_.allocations()) {
      const bool is_written =
          std::ranges::any_of(pointers, [&](ir::SymbolId id) { return frame_.written.contains(id); });
      if (pointers.size() > 1 && is_written && !choice_.are_apart) {
        unite(united.emplace_back(pointers));
      } else {
        for (const ir::SymbolId id : pointers) take_allocation(id);
      }
    }
    if (!bound_.obstacle) bound_.obstacle = find_stale_access(frame_, united);
    if (const std::optional<ir::Span> place = redirect(kernel_, redirections_)) {
      bound_.obstacle = obstacle_at(*place, "this access is through one of several pointers that may overlap");
    }
    lay_out_slots();
    return std::move(unsized_);
  }

 private:
  const lifted::HostPointer* pointer(ir::SymbolId id) const {
    return frame_.host && frame_.host->pointers.contains(id) ? &frame_.host->pointers.at(id) : nullptr;
  }
  bool is_null(ir::SymbolId id) const { return pointer(id) != nullptr && pointer(id)->allocation < 0; }
  int64_t cell_bytes(ir::SymbolId id) const { return ir::bytes(kernel_.symbols[id].type); }
  const ir::Span& site() const { return frame_.host.value().site; }

  void set_bytes(ir::SymbolId id, const ir::Expr& bytes) {
    kernel_.symbols[id].shape = {quotient(bytes, cell_bytes(id))};
    unsized_.erase(kernel_.symbols[id].name);
  }

  void set_allocated_bytes(ir::SymbolId id, const ir::Expr& bytes) {
    premises_.add_within(bytes, 0, ir::kMaxBufferBytes, site());
    set_bytes(id, bytes);
  }

  void settle_null(ir::SymbolId flag, const lifted::Origin& origin) {
    const bool is_stated = std::ranges::any_of(frame_.contract.buffers, [&](const auto& entry) {
      return entry.second.bytes && frame_.origin(entry.first)->position == origin.position;
    });
    const bool value = is_null(flag) && (!is_stated || choice_.host_prevails);
    if (!value && !is_stated && (pointer(flag) == nullptr || !pointer(flag)->bytes)) return;
    ir::Expr settled = combined(ir::Op::Equal, value_of(kernel_, flag), truth(value));
    // An allocation of no bytes gives null.
    if (!value && !is_stated)
      settled =
          combined(ir::Op::Or, std::move(settled), combined(ir::Op::Equal, pointer(flag)->bytes.value(), number(0)));
    premises_.add(settled, kernel_.span);
  }

  // CUDA aligns each allocation. The address counts the buffer's cells.
  void align_address(ir::SymbolId address, const lifted::Origin& origin) {
    constexpr int64_t kAllocationAlignment = 256;
    std::vector<ir::SymbolId> owners;
    for (const auto& [id, other] : frame_.source.lifted.origins) {
      if (ir::is_memory(kernel_.symbols[id]) && other.name + "_address" == origin.name) owners.push_back(id);
    }
    const lifted::HostPointer* given = owners.size() == 1 ? pointer(owners[0]) : nullptr;
    if (given == nullptr || !given->bytes || !exact_quotient(given->offset, kAllocationAlignment)) return;
    const ir::Expr cells = number(kAllocationAlignment / cell_bytes(owners[0]));
    premises_.add(combined(ir::Op::Equal, combined(ir::Op::Remainder, value_of(kernel_, address), cells), number(0)),
                  site());
  }

  void state(ir::SymbolId id, const lifted::Origin& origin) {
    ir::Symbol& buffer = kernel_.symbols[id];
    if (const auto stated = frame_.contract.buffers.find(id); stated != frame_.contract.buffers.end()) {
      buffer.direction = stated->second.direction;
      buffer.span = stated->second.span;
    }
    if (origin.kind == lifted::Origin::Kind::Indirect) unsized_[bound_.indirect = buffer.name] = "";
    if (origin.kind != lifted::Origin::Kind::Argument) return;
    const std::optional<ir::Expr> bytes = frame_.stated_bytes(id);
    if (is_null(id) && frame_.checks(Property::Bounds) && (!bytes || choice_.host_prevails)) {
      return set_bytes(id, number(0));
    }
    if (!bytes) {
      unsized_[buffer.name] = draft(ir::name(buffer.direction), id);
      return;
    }
    set_bytes(id, *bytes);
    if (buffer.direction != ir::Direction::Out || !frame_.checks(Property::Coverage)) return;
    // Elements that fill no whole cell cannot be written, and yet they must be.
    if (exact_quotient(*bytes, cell_bytes(id))) return;
    add_symbol(kernel_, {.name = buffer.name + "_tail",
                         .space = ir::Space::Buffer,
                         .type = ir::Type::U8,
                         .shape = {combined(ir::Op::Remainder, *bytes, number(cell_bytes(id)))},
                         .direction = ir::Direction::Out,
                         .span = buffer.span});
  }

  std::string draft(std::string_view keyword, ir::SymbolId id) const {
    const lifted::Origin& origin = *frame_.origin(id);
    const bool is_word = !origin.element_spelling.empty() && origin.element_bytes > 0 &&
                         std::ranges::all_of(origin.element_spelling,
                                             [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_'; });
    const std::string_view type = is_word && !origin.element_type
                                      ? origin.element_spelling
                                      : ir::name(origin.element_type.value_or(kernel_.symbols[id].type));
    return fmt::format(" {} {}: {}[...]", keyword, origin.name, type);
  }

  // As code. A pointer that lies between two cells is a fault of `alignment`, which the launch's checks find.
  ir::Expr offset_in_cells(ir::SymbolId id, const ir::Expr& bytes) {
    if (!exact_quotient(bytes, cell_bytes(id))) {
      premises_.add(combined(ir::Op::Equal, combined(ir::Op::Remainder, bytes, number(cell_bytes(id))), number(0)),
                    site());
    }
    const ir::Expr cells = quotient(bytes, cell_bytes(id));
    premises_.add_within(cells, -ir::kMaxBufferBytes, ir::kMaxBufferBytes, site());
    if (rewrite::is_constant(cells) && rewrite::fits(cells.value, ir::Type::I64)) {
      return rewrite::constant(ir::Type::I64, cells.value, {});
    }
    ir::SymbolId scalar = bare_symbol(cells);
    if (scalar < 0) {
      scalar = add_symbol(kernel_, {.name = kernel_.symbols[id].name + "_offset",
                                    .space = ir::Space::Scalar,
                                    .type = ir::Type::I64,
                                    .span = site()});
      premises_.add(combined(ir::Op::Equal, value_of(kernel_, scalar), cells), site());
    }
    return rewrite::convert({.op = ir::Op::Read, .type = kernel_.symbols[scalar].type, .symbol = scalar},
                            ir::Type::I64);
  }

  // The buffer is all of the allocation, since a pointer into its middle may be indexed backwards. But a clause
  // counts from the pointer.
  void take_allocation(ir::SymbolId id) {
    const lifted::HostPointer& given = *pointer(id);
    if (!given.bytes || frame_.stated_bytes(id) || !frame_.checks(Property::Bounds)) return;
    if (frame_.is_in_clause(id)) return set_allocated_bytes(id, combined(ir::Op::Subtract, *given.bytes, given.offset));
    set_allocated_bytes(id, *given.bytes);
    if (!rewrite::is_constant(given.offset, 0)) redirections_[id] = {id, offset_in_cells(id, given.offset)};
  }

  // Where the united buffer starts.
  ir::Expr start_of(const std::vector<ir::SymbolId>& pointers) const {
    if (pointer(pointers[0])->bytes) return number(0);
    ir::Expr lowest = pointer(pointers[0])->offset;
    for (const ir::SymbolId id : pointers) lowest = combined(ir::Op::Min, lowest, pointer(id)->offset);
    return rewrite::is_constant(lowest) || frame_.checks(Property::Bounds) ? lowest : pointer(pointers[0])->offset;
  }

  void unite(const std::vector<ir::SymbolId>& pointers) {
    const ir::Symbol first = kernel_.symbols[pointers[0]];
    std::vector<std::string> names;
    names.reserve(pointers.size());
    for (const ir::SymbolId id : pointers) names.push_back(kernel_.symbols[id].name);
    const std::string listed = fmt::format("`{}`", fmt::join(names, "` and `"));
    if (std::ranges::any_of(pointers, [&](ir::SymbolId id) { return frame_.maps.contains(id); })) {
      bound_.obstacle = obstacle_at(site(), listed + " may overlap, although one is a tensor map and one is written");
      return;
    }
    if (std::ranges::any_of(pointers, [&](ir::SymbolId id) { return kernel_.symbols[id].type != first.type; })) {
      bound_.obstacle = obstacle_at(site(), listed + " point into one allocation, and are used with different types");
      return;
    }
    const ir::SymbolId whole = add_symbol(kernel_, {.name = fmt::to_string(fmt::join(names, "_and_")),
                                                    .space = ir::Space::Buffer,
                                                    .type = first.type,
                                                    .shape = {number(lifted::kUnstatedExtent)},
                                                    .direction = ir::Direction::InOut,
                                                    .span = first.span});
    const std::string name = kernel_.symbols[whole].name;
    bound_.terms.push_back(fmt::format("{} point into one allocation, `{}`", listed, name));
    const bool judges_own =
        frame_.checks(Property::Bounds) || frame_.checks(Property::Coverage) || frame_.checks(Property::Ready);
    if (!std::exchange(frame_.contract.postconditions, {}).empty()) bound_.why_no_ensures = listed + " may overlap";
    const ir::Expr start = start_of(pointers);
    ir::Expr end = number(0);
    for (const ir::SymbolId id : pointers) {
      const ir::Expr offset = combined(ir::Op::Subtract, pointer(id)->offset, start);
      const std::optional<ir::Expr> bytes = frame_.stated_bytes(id);
      redirections_[id] = {whole, offset_in_cells(id, offset), bytes && judges_own};
      if (bytes) end = combined(ir::Op::Max, end, combined(ir::Op::Add, offset, *bytes));
      if (!bytes) unsized_[name] += unsized_.at(kernel_.symbols[id].name);
      if (frame_.is_in_clause(id))
        bound_.why_no_faults = "`requires` was not applied to the contents of " + listed + ", which overlap";
    }
    if (!frame_.checks(Property::Bounds)) return;
    if (const std::optional<ir::Expr>& bytes = pointer(pointers[0])->bytes) return set_allocated_bytes(whole, *bytes);
    if (!unsized_.contains(name)) set_bytes(whole, end);
  }

  void size_dynamic_slot(ir::SymbolId id) {
    ir::Symbol& slot = kernel_.symbols[id];
    const int64_t room = kernel_.target.shared_bytes - slot.offset;
    const std::optional<StatedMemory>& stated = frame_.contract.shared;
    set_bytes(id, number(std::max(room, cell_bytes(id))));
    const bool is_split = frame_.origin(id)->is_split;
    if (is_split) set_bytes(id, number(cell_bytes(id)));
    if (!stated && !frame_.host && is_split) {
      bound_.unsized.push_back(slot.name);
      bound_.missing_clauses += fmt::format(" shared {}: u8[...]", frame_.origin(id)->name);
    } else if (!stated && !frame_.host) {
      unsized_[slot.name] = draft("shared", id);
    }
    if (!frame_.checks(Property::Bounds)) return give_dynamic_bytes(number(0));
    if (!(stated && stated->bytes) && !frame_.host) return give_dynamic_bytes(number(kernel_.target.shared_bytes));
    const ir::Expr bytes =
        stated && stated->bytes ? frame_.in_launch(*stated->bytes) : frame_.host.value().shared_bytes;
    if (!stated) premises_.add_within(bytes, 0, room + bytes_of_parts(slot.offset), site());
    if (!is_split) set_bytes(id, bytes);
    give_dynamic_bytes(bytes);
  }

  // Of the bytes before the dynamic slot, those that a launch counts as dynamic. Padding is taken to be among them.
  int64_t bytes_of_parts(int64_t offset) const {
    bool has_any = false;
    for (const auto& [id, origin] : frame_.source.lifted.origins) {
      has_any = has_any || origin.kind == lifted::Origin::Kind::DynamicPart;
      if (origin.kind == lifted::Origin::Kind::Variable && kernel_.symbols[id].space == ir::Space::Slot)
        offset -= ir::byte_count(kernel_.symbols[id]);
    }
    return has_any ? offset : 0;
  }

  void give_dynamic_bytes(const ir::Expr& bytes) {
    for (const auto& [id, origin] : frame_.source.lifted.origins) {
      if (origin.kind != lifted::Origin::Kind::DynamicBytes || !frame_.used.contains(id)) continue;
      if (rewrite::is_constant(bytes) && rewrite::fits(bytes.value, ir::Type::I64))
        return put_in(kernel_, id, bytes.value);
      premises_.add(combined(ir::Op::Equal, value_of(kernel_, id), bytes), kernel_.span);
    }
  }

  // All are alive for the whole launch, so they lie end to end.
  void lay_out_slots() {
    const std::vector<int64_t> alignments = ir::required_alignments(kernel_);
    const ir::SymbolId dynamic = frame_.dynamic_slot();
    std::vector<ir::SymbolId> slots;
    for (ir::SymbolId id = 0; id < std::ssize(kernel_.symbols); ++id) {
      if (kernel_.symbols[id].space == ir::Space::Slot) slots.push_back(id);
    }
    std::ranges::stable_sort(slots, {}, [&](ir::SymbolId id) { return std::pair(id == dynamic, -alignments[id]); });
    int64_t end = 0;
    for (const ir::SymbolId id : slots) {
      ir::Symbol& slot = kernel_.symbols[id];
      slot.offset = (end + alignments[id] - 1) / alignments[id] * alignments[id];
      end = slot.offset + ir::byte_count(slot);
    }
    if (dynamic >= 0) size_dynamic_slot(dynamic);
  }

  Frame& frame_;
  ir::Kernel& kernel_;
  const Choice& choice_;
  Premises& premises_;
  Bound& bound_;
  std::map<ir::SymbolId, Redirection> redirections_;
  Unsized unsized_;
};

}  // namespace

Unsized bind_memory(Frame& frame, const Choice& choice, Premises& premises, Bound& bound) {
  return MemoryBinder(frame, choice, premises, bound).run();
}

}  // namespace kv::imported
