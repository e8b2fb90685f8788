// Which writes a load sees. The kernel has no race, so two accesses to one cell, unless both are atomic, belong to one
// block and happen in program order. No barrier needs to be mentioned.
#pragma once

#include "checker/ensures/values.hpp"

namespace kv::ensures {

// A statement that changes a buffer, a slot or a local array. An array's cells have one index: their offset.
struct Write {
  ir::SymbolId symbol = -1;
  checker::Moment moment;
  size_t position = 0;  // among the events, or among the writes to locals
  std::vector<Term> indices;
  std::vector<int64_t> footprint;
  Term value;  // what it stores, or null
  // Set if it changes each cell by value - previous: a load of that cell just before it, or 0 for an atomic addition.
  Term previous;
  bool atomic = false;
};

class Memory {
 public:
  Memory(const checker::Model& model, const checker::Provenance& provenance);

  const std::vector<Write>& writes() const { return writes_; }

  // An instance of a write.
  struct Writer {
    const Write* write = nullptr;
    checker::Coordinates at;
  };

  Formula executes(const checker::Moment& moment) const { return model_.domain && moment.guard; }
  Formula happens(const checker::Source& load) const {
    return load.after_launch ? load.moment.guard : executes(load.moment);
  }
  size_t position(const checker::Source& load) const;  // as Write::position, of the first write after it
  bool is_local(ir::SymbolId symbol) const { return model_.kernel->symbols[symbol].space == ir::Space::Local; }
  std::vector<Term> cell(const checker::Source& load) const;
  logic::Substitution placed(const Writer& writer) const;

  // The writer executes, covers the cell and comes before the load.
  Formula reaches(const Writer& writer, const checker::Source& load) const;

  // The writer reaches the load, and comes after the base if there is one.
  Formula intervenes(const Writer& writer, const std::optional<Writer>& base, const checker::Source& load) const;

  // Any instance of the write that could intervene. `variable` names each coordinate that is not settled.
  Writer any_instance(const Write& write, const std::optional<Writer>& base, const checker::Source& load,
                      const std::function<Term()>& variable) const;

  // An instance of the write that intervenes, with its coordinates free.
  Formula rival(const Write& write, const std::optional<Writer>& base, const checker::Source& load) const;

  // The write's `value` or `previous`, at that instance and in the load's cell.
  Term in_cell(Term value, const Writer& writer, const checker::Source& load) const;

  // What the base stored in the cell or, with no base, what the buffer held at launch.
  Term base_value(const std::optional<Writer>& base, const checker::Source& load) const;

  // The load gives what some instance of a write stored, which has the write's facts, or what the buffer held at
  // launch. The instance is the last writer, whose coordinates are functions of the load's.
  Formula has_origin(const checker::Source& load) const;
  static bool is_last_writer(Atom coordinate);

 private:
  void find_previous(Write& write, const std::vector<const checker::Source*>& loads) const;

  const checker::Model& model_;
  const checker::Provenance& provenance_;
  std::vector<Write> writes_;
};

}  // namespace kv::ensures
