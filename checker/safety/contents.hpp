// What a read finds in memory that the kernel writes: specs/contents.md. The premises throw logic::BadStep.
#pragma once

#include "checker/safety/instances.hpp"

namespace kv::checker {

// One cell that an access to memory with a hint has read.
struct Reading {
  Reading(const Model& model, Instance read, int lane);

  Instance access;
  int lane = 0;
  std::vector<Term> cell;
  Term value;
};

// Checks the form of each hint on memory, and adds its obligations. Throws BadHint.
void require_memory_hints(Model& model);
std::vector<Obligation> invariant_obligations(const Model& model, ir::SymbolId memory, Formula invariant);

// The variables of an invariant.
Term cell_variable(const Model& model, size_t dimension);
Term stored_variable(const Model& model);

// Throws BadHint unless the formula means the same wherever those variables do.
void need_only_variables(Formula formula, const std::vector<Term>& allowed);

// Binds the variables of a hint to an access and one of its cells.
logic::Substitution at_cell(const Model& model, const Instance& access, const std::vector<Term>& cell);

Formula reached(const Model& model, const Instance& instance);
Formula met(const Model& model, const Instance& barrier, const Triple& thread);
Formula repeated(const Model& model, Term application);
Formula content(const Model& model, const Reading& reading);
Formula written(const Model& model, const Reading& reading);
Formula overwritten(const Model& model, const Reading& reading, const Instance& writer);

// The instance of the event that the reading found the value of, if it was that event's.
Instance source_of(const Model& model, const Reading& reading, int event);
Formula comes_from(const Model& model, const Reading& reading, const Instance& writer);

}  // namespace kv::checker
