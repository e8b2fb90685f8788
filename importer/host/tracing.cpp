// Records where values go, so that an unknown which stands for them later is known to.
#include "importer/host/values.hpp"

namespace kv::importer::host {
namespace {

constexpr int64_t kLargestTracedByWords = 4096;  // bytes

}  // namespace

void Values::draw(int origin, const Value& value, int64_t size) {
  if (const auto* several = value.as<Bundle>()) {
    for (const Cell& cell : *several->cells) draw(origin, cell.value, cell.size);
  } else if (const auto* chosen = value.as<Choice>()) {
    draw(origin, *chosen->then, size);
    draw(origin, *chosen->otherwise, size);
  } else if (const auto* known = value.as<Pointer>()) {
    if (known->object != Pointer::kNull) origins_.draw(origin, object(known->object).origin);
  } else if (const auto* bytes = value.as<Bytes>(); bytes && bytes->source != Bytes::kZeros) {
    const Source& source = sources_[bytes->source];
    if (source.is_unset) return;
    origins_.draw(origin, size > Origins::kWordBytes ? origins_.contents(source.origin) : pointer_origin(*bytes));
    if (source.is_computed()) origins_.draw_numbers(origin, Origins::kOwn);
  } else {
    origins_.draw_numbers(origin, Origins::kOwn);
    std::set<Term> unknowns;
    if (const auto* number = value.as<Number>()) collect_unknowns(number->term, unknowns);
    for (const Term unknown : unknowns) {
      if (const auto found = addresses_.find(unknown); found != addresses_.end()) origins_.draw(origin, found->second);
    }
  }
}

void Values::draw_numbers(int origin, const Value& value) {
  const int between = origins_.fresh();
  draw(between, value);
  origins_.draw_numbers(origin, between);
}

void Values::draw_stored(int whole, const Cell& cell) {
  constexpr int64_t kWord = Origins::kWordBytes;
  if (const auto* several = cell.value.as<Bundle>()) {
    for (const Cell& inner : *several->cells) draw_stored(whole, {cell.offset + inner.offset, inner.size, inner.value});
  } else if (const auto* chosen = cell.value.as<Choice>()) {
    for (const auto& arm : {chosen->then, chosen->otherwise}) draw_stored(whole, {cell.offset, cell.size, *arm});
  } else if (is_too_short_for_address(cell.size)) {
    draw_numbers(origins_.part(whole, cell.offset), cell.value);
  } else if (cell.size > kLargestTracedByWords) {
    draw(origins_.every_part(whole), cell.value, cell.size);
  } else {
    for (int64_t at = cell.offset; at < cell.offset + cell.size; at = (at & -kWord) + kWord) {
      draw(origins_.part(whole, at), cell.value.as<Bytes>() ? part(cell, at, 1) : cell.value);
    }
  }
}

void Values::collect_addressed(const Value& value, std::vector<int>& objects) const {
  std::set<Term> unknowns;
  if (const auto* number = value.as<Number>()) collect_unknowns(number->term, unknowns);
  for (const Term unknown : unknowns) {
    if (const auto found = addressed_objects_.find(unknown); found != addressed_objects_.end())
      objects.push_back(found->second);
  }
}

Value Values::standing_for(const Value& value, int64_t size, Variable variable) {
  Value any = unknown(std::move(variable));
  draw(origins_.every_part(whole_origin(*any.as<Bytes>())), value, size);
  lose(value);
  return any;
}

void Values::settle_basis(Term unknown) {
  const auto read = given_origins_.extract(unknown);
  if (read && origins_.is_own(read.mapped())) unknown->basis = lifted::Basis::Lost;
}

}  // namespace kv::importer::host
