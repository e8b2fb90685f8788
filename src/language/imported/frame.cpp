#include "language/imported/frame.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "language/imported/pipelines.hpp"

namespace kv::imported {
namespace {

Dimensions constant_dimensions(const std::vector<int64_t>& extents) {
  Dimensions all;
  for (size_t axis = 0; axis < 3; ++axis) all[axis] = number(axis < extents.size() ? extents[axis] : 1);
  return all;
}

}  // namespace

Frame::Frame(const Kernel& imported, const lifted::Launch* launch)
    : source(imported),
      kernel(imported.lifted.kernel),
      contract(compile_contract(imported, kernel)),
      hoisted(assume_assertions(imported, kernel)),
      used(used_symbols(kernel.body)),
      written(changed_symbols(kernel, kernel.body)) {
  const Options& options = source.options;
  if (!options.grid.empty()) contract.grid = constant_dimensions(options.grid);
  if (!options.block.empty()) contract.block = constant_dimensions(options.block);
  if (launch == nullptr) {
    settle_pipeline(*this);
    return;
  }
  host = adopt(*launch, source.lifted, kernel);
  if (!options.grid.empty()) host->grid = constant_dimensions(options.grid);
  if (!options.block.empty()) host->block = constant_dimensions(options.block);
  tie_sizes();
  settle_pipeline(*this);
}

const lifted::Origin* Frame::origin(ir::SymbolId id) const {
  const auto found = source.lifted.origins.find(id);
  return found == source.lifted.origins.end() ? nullptr : &found->second;
}

std::optional<ir::Expr> Frame::stated_bytes(ir::SymbolId buffer) const {
  if (const auto map = maps.find(buffer); map != maps.end()) return in_launch(map->second.spanned_bytes());
  const auto found = contract.buffers.find(buffer);
  if (found == contract.buffers.end()) return std::nullopt;
  const std::optional<ir::Expr>& bytes = found->second.bytes;
  return bytes ? std::optional(in_launch(*bytes)) : std::nullopt;
}

bool Frame::is_in_clause(ir::SymbolId buffer) const {
  const auto names_it = [&](const ir::Clause& clause) { return symbols_in(clause.condition).contains(buffer); };
  return std::ranges::any_of(contract.preconditions, names_it) ||
         std::ranges::any_of(contract.postconditions, names_it);
}

ir::SymbolId Frame::dynamic_slot() const {
  for (const auto& [id, each] : source.lifted.origins) {
    if (each.kind == lifted::Origin::Kind::DynamicShared) return id;
  }
  return -1;
}

std::vector<std::vector<ir::SymbolId>> Frame::allocations() const {
  if (!host) return {};
  std::map<int, std::vector<ir::SymbolId>> by_number;
  for (const auto& [id, pointer] : host->pointers) {
    const bool is_buffer = kernel.symbols[id].space == ir::Space::Buffer;
    if (is_buffer && used.contains(id) && pointer.allocation >= 0) by_number[pointer.allocation].push_back(id);
  }
  std::vector<std::vector<ir::SymbolId>> all;
  all.reserve(by_number.size());
  for (auto& entry : by_number) all.push_back(std::move(entry.second));
  return all;
}

void Frame::assume_it_runs(Premises& premises) const {
  if (!host) return;
  const ir::Span& site = host->site;
  for (const ir::Expr& condition : host->defined) premises.add(condition, site);
  const int64_t threads = std::min(ir::kMaxThreads, source.lifted.most_threads.value_or(ir::kMaxThreads));
  for (size_t axis = 0; axis < 3; ++axis) {
    premises.add_within(host->block[axis], 1, std::min(ir::kMaxBlock[axis], threads), site);
  }
  premises.add(combined(ir::Op::LessEqual, product(host->block), number(threads)), site);
  for (size_t axis = 0; axis < 3; ++axis) premises.add_within(host->grid[axis], 1, ir::kMaxGrid[axis], site);
  for (size_t axis = 0; axis < 3; ++axis) {
    if (exact_quotient(host->grid[axis], kernel.cluster[axis])) continue;
    premises.add(
        combined(ir::Op::Equal, combined(ir::Op::Remainder, host->grid[axis], number(kernel.cluster[axis])), number(0)),
        site);
  }
  if (dynamic_slot() >= 0 && checks(Property::Bounds)) {
    premises.add_within(host->shared_bytes, 0, kernel.target.shared_bytes, site);
  }
}

std::vector<ir::Clause> Frame::requirements() const {
  std::vector<ir::Clause> all = contract.preconditions;
  for (const ir::Expr& condition : hoisted.required) all.push_back({condition, ""});
  all.insert(all.end(), ties_.begin(), ties_.end());
  for (ir::Clause& clause : all) clause.condition = in_launch(clause.condition);
  return all;
}

std::set<ir::Span> Frame::contract_places() const {
  std::set<ir::Span> places;
  for (const ir::Clause& clause : requirements()) places.insert(clause.condition.span);
  for (const auto& entry : contract.buffers) places.insert(entry.second.span);
  return places;
}

bool Frame::is_settled(const ir::Expr& expr) const {
  return std::ranges::all_of(symbols_in(expr), [&](ir::SymbolId id) {
    return kernel.symbols[id].space != ir::Space::Size || settled_.contains(id);
  });
}

// A size that no clause links to an argument is whatever makes the contract's tensor maps, grid or block the host's.
void Frame::tie_sizes() {
  const auto is_linked = [&](const ir::Expr& extent) {
    std::vector<ir::Expr> conditions;
    for (const ir::Clause& clause : requirements()) conditions.push_back(clause.condition);
    std::set<ir::SymbolId> linked;
    for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
      if (kernel.symbols[id].space == ir::Space::Scalar) linked.insert(id);
    }
    for (const ir::Clause& tie : ties_) linked.merge(symbols_in(tie.condition));
    keep_linked(conditions, linked);
    return std::ranges::includes(linked, symbols_in(extent));
  };
  const auto tie = [&](std::span<const ir::Expr> stated, std::span<const ir::Expr> given) {
    for (size_t axis = 0; axis < std::min(stated.size(), given.size()); ++axis) {
      if (is_linked(stated[axis])) continue;
      ties_.push_back({combined(ir::Op::Equal, stated[axis], given[axis]), ""});
      ties_.back().condition.span = stated[axis].span;
    }
  };
  for (const auto& [id, map] : contract.maps) {
    tie(map.extents, host.value().maps.at(id).map.extents);
    tie(map.strides, host.value().maps.at(id).map.strides);
  }
  if (contract.grid) tie(*contract.grid, host.value().grid);
  if (contract.block) tie(*contract.block, host.value().block);

  const std::vector<ir::Clause> clauses = requirements();
  for (size_t round = 0; round < clauses.size(); ++round) {
    for (const ir::Clause& clause : clauses) {
      for (size_t side = 0; side < 2 && clause.condition.op == ir::Op::Equal; ++side) {
        if (is_settled(clause.condition.args[1 - side])) settled_.insert(bare_symbol(clause.condition.args[side]));
      }
    }
  }
}

}  // namespace kv::imported
