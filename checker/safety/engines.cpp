// What TMA and the tensor cores of a warpgroup ask of their operands, and the registers that a product holds.
#include <algorithm>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/query.hpp"
#include "checker/safety/execution.hpp"

namespace kv::checker {
namespace {

// The age of an array that wgmma uses. From kIssued on it is in flight, and each commit adds 1, up to kOldest.
constexpr int kTouched = -1, kFenced = 0, kIssued = 1, kOldest = 9;

// Keeps a choice among constants in that form.
Term in_each_case(Term age, const std::function<Term(Term)>& change) {
  age->store->spend(1);
  const logic::Atom atom = age.as_atom();
  if (atom == nullptr || atom->kind != logic::AtomKind::Choice) return change(age);
  const Term then = in_each_case(atom->args[0], change);
  return choice(atom->condition, then, in_each_case(atom->args[1], change));
}

}  // namespace

void Execution::count_engines() {
  first_engine_cell_ = static_cast<int>(state_.cells.size());
  state_.cells.resize(state_.cells.size() + ir::kGroupQueues - 1, number(0));
  ir::walk(model_.kernel->body, [&](const ir::Stmt& stmt) {
    if (stmt.kind != ir::StmtKind::Wgmma) return;
    for (const ir::Place* place : {&*stmt.target, stmt.sources.data()}) {
      if (!place->box && age_cells_.emplace(place->symbol, state_.cells.size()).second)
        state_.cells.push_back(number(kTouched));
    }
  });
}

int Execution::commits_cell(ir::Queue queue) const {
  return queue == ir::Queue::Copies ? kCommitsCell : first_engine_cell_ + static_cast<int>(queue) - 1;
}

void Execution::add_engine_cells(const ir::Stmt& stmt, const ir::Effects& effects, std::set<int>& cells) const {
  if (effects.copies == ir::Copies::Commit) cells.insert(commits_cell(effects.queue));
  if (age_cells_.empty()) return;
  const auto touches = [&](ir::SymbolId id) {
    if (age_cells_.contains(id)) cells.insert(age_cells_.at(id));
  };
  const auto read_in = [&](const std::vector<ir::Expr>& operands) {
    for (const ir::Expr& operand : operands) ir::walk(operand, [&](const ir::Expr& part) { touches(part.symbol); });
  };
  read_in(stmt.values);
  for (const ir::Access& access : effects.accesses) {
    touches(access.place->symbol);
    read_in(access.place->indices);
  }
  if (stmt.mode != ir::Mode::Products && stmt.kind != ir::StmtKind::WgmmaFence) return;
  for (const auto& [id, cell] : age_cells_) cells.insert(cell);
}

Term Execution::length_of(const ir::Access& access, const std::vector<Term>& values) {
  return arithmetic().floor_quotient(values[0], number(ir::bytes(symbol(access.place->symbol).type)));
}

// The launcher builds the map whenever anything runs.
void Execution::require_tensor_map(const ir::Access& access, const std::vector<Term>& corner) {
  const ir::SymbolId id = access.place->symbol;
  const ir::Span span = access.place->span;
  const std::string name = "`" + symbol(id).name + "`";
  const int size = ir::bytes(symbol(id).type);
  const auto is_aligned = [&](Term cells) {
    return is_zero(arithmetic().floor_remainder(cells * size, number(ir::kBulkAlignment)));
  };
  const bool stores = access.use == ir::Use::Write;
  for (const Term index : corner) {
    require(Property::Bounds,
            arithmetic().fits(index, {stores ? Integer(0) : lowest(ir::Type::I32), highest(ir::Type::I32)}), span,
            "the corner of the box in " + name + " fits in i32" + (stores ? " and is not negative" : ""), id);
  }
  // A wide box is copied in panels, each with a corner of its own.
  require(Property::Bounds,
          arithmetic().fits(corner.back() + (access.place->box->extents.back() - 1), {.high = highest(ir::Type::I32)}),
          span, "the last column of the box in " + name + " fits in i32", id);
  // An index that wrapped round could be taken for one inside the buffer.
  for (size_t i = 0; i + 1 < corner.size(); ++i) {
    const logic::Interval signed_range = {.high = highest(ir::Type::I32)};
    require(Property::Bounds,
            arithmetic().fits(model_.extents[id][i] - 1, signed_range) ||
                arithmetic().fits(corner[i] + (access.place->box->extents[i] - 1), signed_range),
            span, "the last row of the box in " + name + " fits in i32", id);
  }
  require(Property::Alignment, is_aligned(corner.back()), span, "the box starts at a multiple of 16 bytes in its row",
          id);

  const Formula guard = std::exchange(guard_, boolean(true)), facts = std::exchange(facts_, guard_);
  constexpr int kExtentBits = 32, kStrideBits = 40;
  Formula aligned = stores ? is_aligned(model_.extents[id].back()) : boolean(true), within = boolean(true);
  for (size_t i = 0; i < corner.size(); ++i) {
    within = within && arithmetic().fits(model_.extents[id][i], {1, Integer(1) << kExtentBits});
    if (i + 1 == corner.size()) continue;
    aligned = aligned && is_aligned(model_.strides[id][i]);
    within = within && arithmetic().less(model_.strides[id][i] * size, number(Integer(1) << kStrideBits));
  }
  require(Property::Alignment, aligned, span, "the rows of " + name + " take a multiple of 16 bytes, as TMA needs", id);
  require(Property::Launch, within, span,
          "TMA can address " + name + ": extents of 1 to 2^32, and strides below 2^40 bytes", id);
  guard_ = guard;
  facts_ = facts;
}

// The first cell that the access may cover. For a descriptor, that starts the swizzle's pattern.
std::vector<Term> Execution::footprint_start(const ir::Access& access, std::vector<Term> corner) {
  if (access.skew == 0) return corner;
  const Term pattern = number(access.alignment / ir::bytes(symbol(access.place->symbol).type));
  return {corner[0] - arithmetic().floor_remainder(corner[0], pattern)};
}

void Execution::locate_for_engine(const ir::Access& access, const std::vector<Term>& corner,
                                  const std::vector<Term>& values) {
  if (access.is_clipped) return require_tensor_map(access, corner);
  const std::vector<Term> indices = footprint_start(access, corner);
  const ir::SymbolId id = access.place->symbol;
  const ir::Span span = access.place->span;
  const int size = ir::bytes(symbol(id).type);
  const auto is_multiple = [&](Term term, int64_t of) {
    return is_zero(arithmetic().floor_remainder(term, number(of)));
  };
  if (access.skew > 0) {
    require(Property::Alignment,
            arithmetic().at_most(corner[0] - indices[0], number(access.skew)) &&
                is_multiple(corner[0] * size, ir::kBulkAlignment),
            span, "the descriptor starts in the first row of a swizzle's pattern, at a multiple of 16 bytes", id);
  } else {
    require_alignment(id, indices, access.alignment / size, span);
  }
  if (symbol(id).swizzle != 0) {
    require(Property::Alignment, is_multiple(indices.end()[-2], ir::kSwizzleRows), span,
            "the tile starts at a multiple of 8 rows of `" + symbol(id).name + "`", id);
  }
  if (access.byte_count == nullptr) return require_bounds(id, indices, footprint(access), span);
  require(Property::Alignment,
          arithmetic().fits(values[0], {1, ir::kMaxArrivals}) && is_multiple(values[0], ir::kBulkAlignment), span,
          "a bulk copy moves a positive multiple of 16 bytes, and less than 2^20", id);
  require_bounds(id, indices, footprint(access), span, length_of(access, values) - 1);
}

// The last value is a rank, or for a copy a mask of them.
void Execution::touch_in_other_blocks(const ir::Access& access, const std::vector<Term>& indices,
                                      const std::vector<Term>& values) {
  const int ranks = static_cast<int>(model_.kernel->cluster_size());
  const bool is_mask = access.agent == ir::Agent::Engine;
  require(
      Property::Bounds,
      arithmetic().fits(values.back(), is_mask ? logic::Interval{1, (1 << ranks) - 1} : logic::Interval{0, ranks - 1}),
      access.place->span,
      is_mask ? "the mask names blocks of the cluster, and at least one" : "the cluster has a block of that rank");
  for (int rank = 0; rank < (is_mask ? ranks : 1); ++rank) {
    const Formula receives = is_mask ? has_bit(values.back(), number(rank), ranks) : boolean(true);
    Event* const touched = under(receives, [&] { return touch(access, indices, values); });
    if (touched != nullptr) touched->rank = is_mask ? number(rank) : values.back();
  }
}

void Execution::touch_registers(const ir::Access& access, const std::vector<Term>& indices) {
  const ir::Place& place = *access.place;
  const std::string name = "`" + symbol(place.symbol).name + "`";
  Term& age = state_.cells[age_cells_.at(place.symbol)];
  if (access.agent != ir::Agent::Engine) {
    require(Property::Race, arithmetic().less(age, number(kIssued)), place.span,
            "no `wgmma` that uses " + name + " is in flight", place.symbol);
    // An operand that may be left out proves nothing about the threads that leave it out.
    const auto unless_in_flight = [&](Term old) { return choice(nonnegative(old - kIssued), old, number(kTouched)); };
    age = guard_ == site_.guard ? number(kTouched) : in_each_case(age, unless_in_flight);
    return;
  }
  require(Property::Race, arithmetic().at_most(number(kFenced), age), place.span,
          "a fence for `wgmma` follows the last other use of " + name, place.symbol);
  if (access.use == ir::Use::Write) {
    require(Property::Alignment,
            is_zero(arithmetic().floor_remainder(offset(place.symbol, indices), number(place.width))), place.span,
            "the sums start at a multiple of their number in " + name, place.symbol);
  }
  age = number(kIssued);
}

void Execution::age_registers(const ir::Stmt& stmt) {
  if (stmt.mode != ir::Mode::Products && stmt.kind != ir::StmtKind::WgmmaFence) return;
  const auto change = [&](Term age) {
    if (stmt.kind == ir::StmtKind::WgmmaFence) return choice(nonnegative(age), age, number(kFenced));
    if (stmt.kind == ir::StmtKind::Commit) return choice(inside(age, {kIssued, kOldest - 1}), age + 1, age);
    return choice(less(number(kIssued + stmt.count), age), number(kFenced), age);
  };
  for (const auto& [id, cell] : age_cells_) state_.cells[cell] = in_each_case(state_.cells[cell], change);
}

}  // namespace kv::checker
