// A lifted kernel, its contract and one launch make a kernel that can be verified. specs/import.md gives the meaning.
#pragma once

#include "language/imported/imported.hpp"

namespace kv::imported {

struct Choice {
  // It gives arguments, allocations, and the grid and block that options and the comment leave open.
  const lifted::Launch* launch = nullptr;
  bool host_prevails = false;   // the launch's grid, block and null pointers replace the comment's too
  bool are_apart = false;       // the extents of its pointers are known not to overlap where one is written
  bool is_for_reading = false;  // it keeps the values that no checked property depends on
};

// It must not be verified without heeding the fields after `kernel`, as pipeline/imported.hpp does.
struct Bound {
  // Valid, unless there is an obstacle. Arguments, buffers and slots have the names of the lifted kernel's symbols,
  // whose origins give the names for a comment. Other scalars are the host's, and sizes are the comment's.
  ir::Kernel kernel;
  std::optional<Diagnostic> obstacle;  // why it cannot be verified at all
  std::vector<std::string> unsized;    // the buffers and slots whose extents nobody stated
  std::string missing_clauses;         // a draft of the comment that would state them
  std::string indirect;                // the buffer that stands for all that stored pointers reach, if there is one
  std::string why_no_ensures;          // if the comment has an `ensures` that cannot be judged
  std::string why_no_faults;           // if a replayed fault may be none in fact
  std::vector<std::string> terms;      // what the verdict rests on, besides the kernel's own contract
  // Where a clause stands that no launch meets tells whose fault that is. At any other place it is the host's.
  std::set<ir::Span> contract_places, assertion_places;
  bool has_arbitrary_values = false;        // it stands for the kernel in proofs of safety, and computes something else
  std::string drafted_grid, drafted_block;  // "4, 4", if nothing gave it
  Choice choice;                            // that it was bound with
};

// Throws InputError for a wrong comment, which a kernel from import_file() or with_items() does not have.
Bound bind(const Kernel& kernel, const Choice& choice = {});

// Whether options and the comment give both the grid and the block.
bool states_launch(const Kernel& kernel);

// One that stands for all those that extend only along x and the other axes that the kernel reads.
lifted::Launch any_launch(const Kernel& kernel);

Diagnostic obstacle_at(const ir::Span& span, std::string message);

}  // namespace kv::imported
