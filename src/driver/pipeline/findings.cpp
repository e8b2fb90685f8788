#include "driver/pipeline/findings.hpp"

#include <algorithm>

#include "checker/ir/text.hpp"

namespace kv::pipeline {
namespace {

TilePicture::Cell picture_cell(const interpreter::Tile& tile, size_t index) {
  const bool is_padding = index < tile.padding.size() && tile.padding[index];
  switch (tile.cells[index]) {
    case interpreter::Tile::Cell::Unwritten: return TilePicture::Cell::Unwritten;
    case interpreter::Tile::Cell::Written: return is_padding ? TilePicture::Cell::Padding : TilePicture::Cell::Written;
    case interpreter::Tile::Cell::Contested:
      return is_padding ? TilePicture::Cell::ContestedPadding : TilePicture::Cell::Contested;
    case interpreter::Tile::Cell::Outside: break;
  }
  return TilePicture::Cell::Outside;
}

TilePicture picture(const interpreter::Tile& tile, const std::string& symbol) {
  TilePicture result{.symbol = symbol, .shape = tile.shape, .origin = tile.origin, .columns = tile.columns};
  for (size_t index = 0; index < tile.cells.size(); ++index) result.cells.push_back(picture_cell(tile, index));
  if (tile.fault_column >= 0) result.fault_cell = std::max(tile.fault_row, 0) * tile.columns + tile.fault_column;
  return result;
}

// The cell's index in the picture, or -1.
int index_in(const interpreter::Tile& tile, const std::vector<int64_t>& cell) {
  const size_t rank = tile.origin.size();
  if (rank == 0 || cell.size() != rank) return -1;
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    if (cell[axis] != tile.origin[axis]) return -1;
  }
  const int64_t row = rank > 1 ? cell[rank - 2] - tile.origin[rank - 2] : 0;
  const int64_t column = cell.back() - tile.origin.back();
  const bool inside = row >= 0 && row < tile.rows && column >= 0 && column < tile.columns;
  return inside ? static_cast<int>(row * tile.columns + column) : -1;
}

ThreadTrace trace(const interpreter::Party& party, const interpreter::Fault& fault) {
  ThreadTrace result{.name = "thread " + interpreter::index_text(party.thread, fault.block),
                     .block = party.block,
                     .thread = party.thread,
                     .steps_left_out = party.events_left_out};
  if (fault.parties.front().block != fault.parties.back().block) {
    result.name += " of block " + interpreter::index_text(party.block, fault.grid);
  }
  for (const interpreter::Event& event : party.history.empty() ? std::vector{party.event} : party.history) {
    const std::string when = event.iterations.empty() ? "" : " when " + interpreter::values_text(event.iterations);
    result.steps.push_back({std::string(name(event.action)), event.span, event.text + when,
                            fault.tile && event.symbol == fault.symbol ? index_in(*fault.tile, event.cell) : -1,
                            event.action == interpreter::Action::Sync});
  }
  return result;
}

Diagnostic past(Cause limit, const std::string& subject, const char* fate, std::vector<Label> labels) {
  return {.kind = Diagnostic::Kind::Unknown,
          .code = limit,
          .message = "`" + subject + "` was " + fate + " within the " + (limit == Cause::Timeout ? "time" : "memory") +
                     " limit",
          .labels = std::move(labels),
          .help = "raise --" + name(limit)};
}

Diagnostic out_of(const ir::Kernel& kernel, Cause limit) {
  return past(limit, kernel.name, "neither proved nor refuted", {{kernel.span, ""}});
}

}  // namespace

KernelResult describe(const ir::Kernel& kernel) {
  KernelResult result{.name = kernel.name,
                      .settings = kernel.settings,
                      .arch = std::string(kernel.target.name),
                      .span = kernel.span,
                      .contract = ir::contract_lines(kernel)};
  for (const ir::Symbol& symbol : kernel.symbols) {
    if (symbol.space == ir::Space::Size) result.sizes.push_back(symbol.name);
  }
  for (size_t index = 0; index < kPropertyNames.size(); ++index) result.properties[static_cast<Property>(index)] = {};
  if (kernel.postconditions.empty()) result.properties.erase(Property::Ensures);
  return result;
}

Diagnostic describe(const ir::Kernel& kernel, const interpreter::Fault& fault) {
  Diagnostic finding{
      .kind = Diagnostic::Kind::Refuted, .code = fault.property, .message = fault.message, .symbol = fault.symbol};
  for (const interpreter::Party& party : fault.parties) {
    finding.labels.push_back({party.event.span.line > 0 ? party.event.span : kernel.span, party.label});
    finding.threads.push_back(trace(party, fault));
  }
  if (finding.labels.empty()) finding.labels.push_back({fault.span.line > 0 ? fault.span : kernel.span, ""});
  for (const auto& [size, value] : fault.sizes) finding.sizes.push_back({size, value.get_str()});
  if (!fault.replay.empty()) {
    finding.notes.push_back((fault.sizes.empty() ? "replayed in " : "replayed with ") + fault.replay);
  }
  finding.notes.insert(finding.notes.end(), fault.notes.begin(), fault.notes.end());
  if (fault.tile && fault.symbol >= 0) finding.tile = picture(*fault.tile, kernel.symbols.at(fault.symbol).name);
  for (const interpreter::Ring& ring : fault.rings) {
    RingPicture& drawn = finding.rings.emplace_back(RingPicture{kernel.symbols.at(ring.symbol).name});
    for (const auto& [exists, phase, count, pending, bytes, waiting] : ring.stages)
      drawn.stages.push_back({exists, phase, count, pending, bytes, waiting});
  }
  return finding;
}

Diagnostic outline(const prover::OpenObligation& obligation) {
  Diagnostic finding{.kind = Diagnostic::Kind::Unknown,
                     .code = obligation.property,
                     .message = "could not show that " + obligation.claim,
                     .help = obligation.help};
  if (obligation.span.line > 0) finding.labels.push_back({obligation.span, ""});
  if (obligation.other && obligation.other->line > 0) finding.labels.push_back({*obligation.other, "the other access"});
  if (!obligation.reason.empty()) finding.notes.push_back(obligation.reason);
  return finding;
}

Diagnostic describe(const prover::OpenObligation& obligation) {
  Diagnostic finding = outline(obligation);
  if (obligation.opinion) finding.notes.push_back(obligation.opinion());
  finding.notes.emplace_back("no launch that was replayed showed a fault");
  return finding;
}

Diagnostic out_of_time(const ir::Kernel& kernel) { return out_of(kernel, Cause::Timeout); }
Diagnostic out_of_memory(const ir::Kernel& kernel) { return out_of(kernel, Cause::Memory); }
Diagnostic not_loaded(const std::string& file, Cause limit) { return past(limit, file, "not loaded", {}); }

}  // namespace kv::pipeline
