// The fields of what the importer exchanges, for base/diagnostics/wire.hpp.
#pragma once

#include "base/diagnostics/wire.hpp"
#include "language/lifted/lifted.hpp"

namespace kv::wire {

KVERIFY_FIELDS(lifted::Request, path, include_folders, definitions, kernel, settings, target, only, wants_launches,
               edited)
KVERIFY_FIELDS(lifted::ArgumentPosition, parameter, byte)
KVERIFY_FIELDS(lifted::Origin, kind, position, name, element_spelling, element_bytes, element_type, is_restricted,
               cached_reads, exclusive_accesses, alignment, needed_alignment, is_split)
KVERIFY_FIELDS(lifted::HostPointer, allocation, offset, bytes, most_bytes, is_lost)
KVERIFY_FIELDS(lifted::Launch, site, callers, unknowns, conditions, defined, grid, block, shared_bytes, numbers, floats,
               pointers, unfollowed, unsafe_conditions, tested_demands, is_cooperative, allowed_shared_bytes,
               is_allowance_exact, number_bytes)
KVERIFY_FIELDS(lifted::Remark, property, span, message)
KVERIFY_FIELDS(lifted::Kernel, kernel, obstacle, first_line, constants, most_threads, origins, requirements, remarks,
               terms, static_shared_bytes, needs_cluster, launches, unread_launches, notes)
KVERIFY_FIELDS(lifted::File, sources, kernels, errors, settings_used, included)

}  // namespace kv::wire
