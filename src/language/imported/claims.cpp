#include "language/imported/claims.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/query.hpp"
#include "language/imported/decided.hpp"
#include "language/lifted/renumbering.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/source/source.hpp"

namespace kv::imported {
namespace {

using ir::Op;

constexpr int64_t kDefaultSharedBytes = int64_t{48} * 1024;

class ClaimWriter {
 public:
  ClaimWriter(const Kernel& kernel, const lifted::Launch* launch) : frame_(kernel, launch) {}

  Claims run() {
    if (frame_.host) {
      const Host& host = *frame_.host;
      premises_ = host.path;
      // Under a whole contract, a launch that does not run is a fault. Otherwise there is just nothing to verify.
      if (frame_.contract.grid && frame_.contract.block && frame_.checks(Property::Launch)) {
        premises_ = host.wary_path;
        claim_it_runs(host);
      } else if (!frame_.checks(Property::Launch) || !claim_fixed_limits(host)) {
        frame_.assume_it_runs(premises_);
      }
      if (frame_.contract.grid) claim_equal("grid", *frame_.contract.grid, host.grid);
      if (frame_.contract.block) claim_equal("block", *frame_.contract.block, host.block);
      claim_shared_bytes(host);
      claim_maps(host);
      claim_cluster(host);
      claim_pointers(host);
    } else if (const auto most = frame_.source.lifted.most_threads; most && frame_.checks(Property::Launch)) {
      add({.condition = combined(Op::LessEqual, product(frame_.block()), number(*most)),
           .fault = fmt::format("the block has more threads than the {} of `__launch_bounds__`", *most),
           .shown = {{"the number of threads", product(frame_.block())}}});
    }
    return assembled();
  }

 private:
  void add(Claim claim) {
    claim.is_exact = claim.is_exact && (!frame_.host || frame_.is_settled(claim.condition));
    if (!premises_.ranges.shows(claim.condition)) claims_.push_back(std::move(claim));
  }

  bool is_followed(const ir::Expr& value) const {
    return std::ranges::none_of(symbols_in(value),
                                [&](ir::SymbolId id) { return frame_.host->unfollowed.contains(id); });
  }

  void claim_it_runs(const Host& host) {
    for (size_t i = 0; i < host.defined.size(); ++i) {
      const ir::Expr& condition = i < host.tested.size() ? host.tested[i] : host.defined[i];
      add({.condition = condition,
           .fault = "the host's arithmetic for this launch overflows",
           .place = {condition.span, "this operation has no defined result"}});
    }
    for (size_t axis = 0; axis < 3; ++axis) {
      add({.condition = combined(Op::GreaterEqual, host.grid[axis], number(1)),
           .fault = "this launch has an empty grid, which CUDA refuses",
           .shown = {{fmt::format("grid.{}", "xyz"[axis]), host.grid[axis]}},
           .is_exact = is_followed(host.grid[axis])});
    }
    add({.condition = combined(Op::LessEqual, host.shared_bytes, number(frame_.kernel.target.shared_bytes)),
         .fault = "this launch asks for more shared memory than the target has",
         .shown = {{"the number of bytes", host.shared_bytes}}});
    claim_shared_is_allowed(host);
    claim_whole_clusters(host);
  }

  void claim_whole_clusters(const Host& host) {
    for (size_t axis = 0; axis < 3 && host.cluster; ++axis) {
      const int64_t extent = host.cluster->at(axis);
      if (!rewrite::is_constant(host.grid[axis]) || host.grid[axis].value % extent == 0) continue;
      add({.condition = truth(false),
           .fault = fmt::format("CUDA refuses this launch, since its grid is no multiple of {} blocks", extent)});
    }
  }

  // Whether the launch can never run, whatever its callers give.
  bool claim_fixed_limits(const Host& host) {
    const auto limit = [&](const std::string& what, const ir::Expr& value, int64_t most) {
      if (!claims_.empty() || premises_.ranges.of(value).low <= most) return;
      add({.condition = combined(Op::LessEqual, value, number(most)),
           .fault = fmt::format("CUDA refuses this launch, since {} is more than {}", what, most),
           .shown = {{what, value}}});
    };
    const auto need_some = [&](const std::string& what, const ir::Expr& value) {
      if (!claims_.empty() || premises_.ranges.of(value).high >= 1) return;
      add({.condition = combined(Op::GreaterEqual, value, number(1)),
           .fault = fmt::format("CUDA refuses this launch, since its {} is empty", what),
           .shown = {{"an extent", value}}});
    };
    limit("the number of threads in a block", product(host.block),
          std::min(ir::kMaxThreads, frame_.source.lifted.most_threads.value_or(ir::kMaxThreads)));
    for (size_t axis = 0; axis < 3; ++axis) {
      limit(fmt::format("block.{}", "xyz"[axis]), host.block[axis], ir::kMaxBlock[axis]);
      limit(fmt::format("grid.{}", "xyz"[axis]), host.grid[axis], ir::kMaxGrid[axis]);
      need_some("block", host.block[axis]);
      need_some("grid", host.grid[axis]);
    }
    limit("the number of shared bytes", host.shared_bytes, frame_.kernel.target.shared_bytes);
    claim_whole_clusters(host);
    if (!claims_.empty()) return true;
    if (rewrite::is_constant(host.shared_bytes)) claim_shared_is_allowed(host);
    return false;
  }

  void claim_shared_is_allowed(const Host& host) {
    if (host.allowed_shared_bytes > 0) {
      return add({.condition = combined(Op::LessEqual, host.shared_bytes, number(host.allowed_shared_bytes)),
                  .fault = "this launch needs more shared memory than `cudaFuncSetAttribute` has allowed",
                  .shown = {{"the number of bytes", host.shared_bytes}},
                  .is_exact = false});
    }
    const int64_t left = kDefaultSharedBytes - frame_.source.lifted.static_shared_bytes;
    // Another file may make that call.
    add({.condition = combined(Op::LessEqual, host.shared_bytes, number(std::max<int64_t>(left, 0))),
         .fault = "this launch needs more than 48 KiB of shared memory, with no `cudaFuncSetAttribute` to allow that "
                  "on this target",
         .shown = {{"the number of bytes", host.shared_bytes}},
         .is_exact = false});
  }

  void claim_equal(std::string_view what, const Dimensions& stated, const Dimensions& given) {
    const std::vector<ir::Clause> assumed = frame_.requirements();
    for (size_t axis = 0; axis < 3; ++axis) {
      const ir::Expr condition = combined(Op::Equal, stated[axis], given[axis]);
      const auto is_it = [&](const ir::Clause& clause) { return rewrite::same(clause.condition, condition); };
      if (std::ranges::any_of(assumed, is_it)) continue;
      // A launch whose shape is unknown cannot be verified by itself either.
      const bool is_known = is_followed(given[axis]);
      add({.kind = is_known || !frame_.checks(Property::Launch) ? Claim::Kind::Shape : Claim::Kind::Other,
           .condition = condition,
           .fault = fmt::format("the {} of this launch is not the contract's", what),
           .place = {stated[axis].span, "the kernel is verified for this"},
           .shown = {{fmt::format("the launch's {}.{}", what, "xyz"[axis]), given[axis]},
                     {"the contract's", stated[axis]}},
           .is_exact = is_known});
    }
  }

  bool checks_sizes() const { return frame_.checks(Property::Launch) || frame_.checks(Property::Bounds); }

  void claim_shared_bytes(const Host& host) {
    const std::optional<StatedMemory>& stated = frame_.contract.shared;
    if (!checks_sizes() || !stated || !stated->bytes) return;
    const ir::Expr bytes = frame_.in_launch(*stated->bytes);
    add({.condition = combined(Op::GreaterEqual, host.shared_bytes, bytes),
         .fault = "this launch gives less shared memory than the contract states",
         .place = {stated->span, "stated here"},
         .shown = {{"the launch's number of bytes", host.shared_bytes}, {"the contract's", bytes}}});
  }

  void claim_maps(const Host& host) {
    for (const auto& [id, passed] : host.maps) {
      const std::string& name = frame_.origin(id)->name;
      const bool is_read = passed.sight == HostMap::Sight::Read;
      if (is_read && frame_.checks(Property::Launch)) {
        const ir::Expr condition = passed.map.is_within_limits();
        add({.condition = condition,
             .fault = fmt::format(
                 "`cuTensorMapEncodeTiled` refuses the extents or strides of `{}`, which is used all the same", name),
             .is_exact = is_followed(condition)});
      }
      const auto stated = frame_.contract.maps.find(id);
      if (stated == frame_.contract.maps.end() || passed.sight == HostMap::Sight::Given) continue;
      const ir::Expr condition = is_read ? frame_.in_launch(stated->second.equals(passed.map)) : truth(false);
      add({.condition = condition,
           .fault = fmt::format("the tensor map `{}` of this launch is not the contract's", name),
           .place = {frame_.contract.buffers.at(id).span, "stated here"},
           .is_exact = is_read && is_followed(condition)});
    }
  }

  void claim_cluster(const Host& host) {
    const auto& stated = frame_.contract.cluster;
    if (!frame_.source.lifted.needs_cluster || !stated || host.cluster == stated) return;
    add({.kind = host.cluster ? Claim::Kind::Shape : Claim::Kind::Other,
         .condition = truth(false),
         .fault = "the cluster of this launch is not the contract's",
         .is_exact = host.cluster.has_value()});
  }

  void claim_pointers(const Host& host) {
    const std::vector<int64_t> alignments = ir::required_alignments(frame_.kernel);
    for (const auto& [id, pointer] : host.pointers) {
      const ir::Symbol& buffer = frame_.kernel.symbols[id];
      if (buffer.space != ir::Space::Buffer) continue;
      const std::string& name = frame_.origin(id)->name;
      const std::optional<ir::Expr> bytes = frame_.stated_bytes(id);
      if (bytes && pointer.allocation < 0) {
        add({.kind = Claim::Kind::Shape, .condition = truth(false), .is_exact = false});
      }
      if (bytes && checks_sizes()) claim_room(id, pointer, *bytes);
      const int64_t alignment =
          std::max<int64_t>(bytes ? alignments[id] : ir::bytes(buffer.type), frame_.origin(id)->needed_alignment);
      // An offset that callers give is theirs to align, like the pointer.
      const bool is_decided =
          pointer.most_bytes > 0 || rewrite::is_constant(pointer.offset) || !is_followed(pointer.offset);
      if (bytes && !pointer.bytes && is_decided) claim_aligned(name, pointer.offset, alignment, false);
      if (!pointer.bytes) continue;
      // Such a buffer runs from the pointer to the end of the allocation.
      if (!bytes && frame_.checks(Property::Bounds) && frame_.is_in_clause(id)) {
        add({.condition = combined(Op::And, combined(Op::GreaterEqual, pointer.offset, number(0)),
                                   combined(Op::LessEqual, pointer.offset, *pointer.bytes)),
             .fault = fmt::format("this launch passes `{}` at an address outside its allocation", name),
             .property = Property::Bounds,
             .is_exact = false});
      }
      claim_aligned(name, pointer.offset, alignment, true);
    }
    for (const std::vector<ir::SymbolId>& pointers : frame_.allocations()) {
      for (size_t second = 0; second < pointers.size(); ++second) {
        for (size_t first = 0; first < second; ++first) claim_apart(host, pointers[first], pointers[second]);
      }
    }
  }

  void claim_room(ir::SymbolId id, const lifted::HostPointer& pointer, const ir::Expr& bytes) {
    if (!pointer.bytes && !pointer.most_bytes) return;
    const std::string& name = frame_.origin(id)->name;
    const bool is_stated = frame_.contract.buffers.contains(id);
    const Label clause = is_stated ? Label{frame_.contract.buffers.at(id).span, "stated here"} : Label{};
    // Some systems let a kernel reach all of the host's memory.
    if (pointer.most_bytes == 0) {
      return add(
          {.condition = combined(Op::Equal, bytes, number(0)),
           .fault = fmt::format("this launch gives `{}` an address of the host's, or one that is unset or freed", name),
           .place = clause,
           .is_exact = false});
    }
    const ir::Expr room =
        combined(Op::Subtract, pointer.bytes.value_or(number(pointer.most_bytes.value_or(0))), pointer.offset);
    if (pointer.is_lost) {
      return add({.condition = combined(Op::GreaterEqual, room, bytes),
                  .fault = fmt::format("`{}` may lie in an allocation that is smaller than stated", name),
                  .place = clause,
                  .is_exact = false});
    }
    add({.condition = combined(Op::And, combined(Op::GreaterEqual, pointer.offset, number(0)),
                               combined(Op::GreaterEqual, room, bytes)),
         .fault = fmt::format("this launch gives `{}` less memory than {} states", name,
                              is_stated ? "the contract" : "the tensor map"),
         .place = clause,
         .shown = {{"the number of bytes that it has", room}, {is_stated ? "the contract's" : "the map's", bytes}}});
  }

  void claim_aligned(const std::string& name, const ir::Expr& offset, int64_t alignment, bool is_exact) {
    if (!frame_.checks(Property::Alignment) || exact_quotient(offset, alignment)) return;
    add({.condition = combined(Op::Equal, combined(Op::Remainder, offset, number(alignment)), number(0)),
         .fault = fmt::format("this launch passes `{}` at an address that is no multiple of {}", name, alignment),
         .shown = {{"its offset in bytes", offset}},
         .property = Property::Alignment,
         .is_exact = is_exact});
  }

  void claim_apart(const Host& host, ir::SymbolId one, ir::SymbolId other) {
    const ir::Expr &first = host.pointers.at(one).offset, &second = host.pointers.at(other).offset;
    const int64_t cell =
        std::min(ir::bytes(frame_.kernel.symbols[one].type), ir::bytes(frame_.kernel.symbols[other].type));
    claim_aligned(frame_.origin(other)->name, combined(Op::Subtract, second, first), cell, false);
    if (!frame_.written.contains(one) && !frame_.written.contains(other)) return;
    const std::optional<ir::Expr> first_bytes = frame_.stated_bytes(one), second_bytes = frame_.stated_bytes(other);
    ir::Expr condition = truth(false);
    // Extents tell where the accesses lie only if `bounds` is proved.
    if (first_bytes && second_bytes && frame_.checks(Property::Bounds)) {
      condition = combined(Op::Or, combined(Op::LessEqual, combined(Op::Add, first, *first_bytes), second),
                           combined(Op::LessEqual, combined(Op::Add, second, *second_bytes), first));
    }
    add({.kind = Claim::Kind::Apart, .condition = std::move(condition), .is_exact = false});
  }

  std::vector<ir::Clause> contract_clauses() const {
    std::vector<ir::Clause> clauses = frame_.requirements();
    std::erase_if(clauses, [&](const ir::Clause& clause) {
      return ir::reads_buffer(frame_.kernel, clause.condition) || rewrite::is_constant(clause.condition, 1);
    });
    for (const auto& [id, stated] : frame_.contract.buffers) {
      const std::optional<ir::Expr> bytes = frame_.stated_bytes(id);
      if (!bytes || rewrite::is_constant(*bytes)) continue;
      ir::Expr fits = combined(Op::And, combined(Op::GreaterEqual, *bytes, number(0)),
                               combined(Op::LessEqual, *bytes, number(ir::kMaxBufferBytes)));
      fits.span = stated.span;
      clauses.push_back({std::move(fits), ""});
    }
    return clauses;
  }

  Claims assembled() {
    std::vector<ir::Clause> assumed = contract_clauses();
    if (frame_.host) claim_what_is_decided(frame_, assumed, claims_);
    const ir::Kernel& whole = frame_.kernel;
    Claims result{.premises = {.name = whole.name,
                               .files = whole.files,
                               .target = whole.target,
                               .symbols = whole.symbols,
                               .grid = {number(1), number(1), number(1)},
                               .block = {number(1), number(1), number(1)},
                               .span = whole.span},
                  .host_clauses = premises_.conditions.size(),
                  .contract_places = frame_.contract_places(),
                  .claims = std::move(claims_)};
    ir::Kernel& kernel = result.premises;
    for (const ir::Expr& condition : premises_.conditions) kernel.preconditions.push_back({condition, ""});
    std::ranges::move(assumed, std::back_inserter(kernel.preconditions));

    std::vector<ir::Expr*> all;
    for (ir::Clause& clause : kernel.preconditions) all.push_back(&clause.condition);
    for (Claim& claim : result.claims) {
      all.push_back(&claim.condition);
      for (auto& entry : claim.shown) all.push_back(&entry.second);
    }
    std::set<ir::SymbolId> read;
    for (const ir::Expr* expr : all) read.merge(symbols_in(*expr));
    lifted::Renumbering renumbering(kernel.symbols, [&](ir::SymbolId id) { return read.contains(id); });
    for (ir::Expr* expr : all) *expr = renumbering.expr(*expr);
    for (ir::Clause& clause : kernel.preconditions) {
      if (clause.text.empty()) clause.text = source::text(kernel, clause.condition);
    }
    return result;
  }

  Frame frame_;
  Premises premises_;
  std::vector<Claim> claims_;
};

}  // namespace

Claims claims_on(const Kernel& kernel, const lifted::Launch* launch) { return ClaimWriter(kernel, launch).run(); }

std::set<std::string> unfollowed_values(const Kernel& kernel, const lifted::Launch& launch) {
  const Frame frame(kernel, &launch);
  std::set<std::string> names;
  for (const ir::SymbolId id : frame.host.value().unfollowed) names.insert(frame.kernel.symbols[id].name);
  return names;
}

}  // namespace kv::imported
