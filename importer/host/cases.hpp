// Splits a sighting by the choices that decide its block and its buffers, and joins cases that are too many.
#pragma once

#include "importer/host/sighting.hpp"
#include "importer/host/values.hpp"
#include "importer/support/stores.hpp"

namespace kv::importer::host {

std::set<int> choices_of(Term object);  // as in PassedPointer

// Together they cover the sighting. Their terms are as simple as their conditions allow.
std::vector<Sighting> cases_of(const Sighting& sighting, Terms& terms, Values& values);

// For each pointer, the number of its allocation as lifted::HostPointer has it.
std::vector<int> allocations_of(const Sighting& one_case);

struct Aliasing {
  bool hides_overlap = false;  // two pointers that have different numbers may yet lie in one object
  std::vector<const llvm::GlobalValue*> variables;  // that one of the pointers may lie in
};
Aliasing aliasing_of(const Sighting& one_case, Values& values);

// Takes the extent from each allocation that one of these origins may have freed. An unknown pointer has no more room
// than the smallest of the file's allocations that it may lie in.
void doubt_allocations(Sighting& one_case, const std::vector<int>& lost_frees, Values& values);

// Origins for what a kernel may find in the memory that it is given or names, and behind its integers.
int origin_of_kept_pointers(const Sighting& one_case, std::set<int> variables, Values& values);
int origin_of_handles(const Sighting& one_case, Values& values);
// The pointers that may lie in an object which the origin gives.
std::set<lifted::ArgumentPosition> pointers_reached(const Sighting& one_case, int origin, Values& values);

// A case that covers them all. They must have the same allocations.
Sighting joined(std::vector<Sighting> cases, Terms& terms);

// Records that the kernel may store any address that it is given or can read, wherever it can write. `variables` are
// the objects that it uses by name.
void note_stored_addresses(const Sighting& one_case, Stores stores, std::set<int> variables, Values& values);

}  // namespace kv::importer::host
