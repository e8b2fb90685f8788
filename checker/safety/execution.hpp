// Symbolic execution: one pass over the IR that records events, axioms, and the obligations of a single thread.
#pragma once

#include "checker/logic/traversal.hpp"
#include "checker/safety/model.hpp"

namespace kv::checker {

class Execution {
 public:
  Execution(const ir::Kernel& kernel, logic::Store& store, const HintSource& hints, const ValueHints& values);
  Model run() &&;

 private:
  struct State {
    std::vector<Term>
        cells;  // the commits of copies, the tracked variables, and those of a pipeline; null before a declaration
    Fences last_barrier;
  };
  // Conditions are relative to the start of the statements that they describe.
  struct Path {
    Formula condition;
    State state;
  };
  struct Exits {
    Formula falls;  // reaches the end, with `state_`
    Path breaks, continues;
    Formula returns;
  };
  struct LoopBounds {
    Term start, end, step;
  };
  // The statement at hand, and how many things of each sort it has named.
  struct Site {
    StatementId statement = kContract;
    int events = 0, values = 0, quantifiers = 0;
    Formula guard;
  };
  // A part of the text with no barrier, and no write to some memory.
  struct Stretch {
    StatementId start = kContract;
    bool is_after_loop = false;
    size_t depth = 0;  // of the loops around its start
  };
  struct Iteration;
  using ChangedCells = std::vector<std::pair<ir::SymbolId, int>>;  // each with its symbol, or -1 if it has none
  enum class Phase { Precondition, Postcondition, Body };

  // contract.cpp
  void assume_contract();
  void assume_precondition(const ir::Clause& clause);
  void assume_layout(ir::SymbolId id);
  void assume(Formula formula, ir::Span span);
  void require_distinct_addresses(ir::SymbolId id);
  void require_room(ir::SymbolId slot, Formula runs);
  void enter_launch();

  // expressions.cpp
  Term value(const ir::Expr& expr);
  Formula truth(const ir::Expr& expr, bool universal = false);
  Formula comparison(const ir::Expr& expr);
  Term integer_operation(const ir::Expr& expr);
  Term conversion(const ir::Expr& expr);
  Formula bind(const ir::Expr& binder, const std::function<Formula()>& body, Term* first = nullptr);
  Term function(const Function& applied, std::vector<Term> args, const logic::Interval& range);
  static logic::Interval values_of(ir::Type type);
  Term opaque(ir::Type type, Role role = Role::Value);
  std::vector<Term> instance_arguments(bool uniform) const;
  static Formula is_set(Term flag);

  // places.cpp
  std::vector<Term> index_values(const std::vector<ir::Expr>& indices);
  std::vector<Term> locate(const ir::Access& access, const std::vector<Term>& values);
  void require_pitch(const ir::Access& tile, Term pitch);
  void require_source_bytes(const ir::Access& access, const std::vector<Term>& indices, Term limit);
  void require_bounds(ir::SymbolId id, const std::vector<Term>& indices, const std::vector<int64_t>& footprint,
                      ir::Span span, Term beyond = {});
  void require_alignment(ir::SymbolId id, const std::vector<Term>& indices, int64_t elements, ir::Span span);
  std::vector<int64_t> footprint(const ir::Access& access) const;
  Term offset(ir::SymbolId id, const std::vector<Term>& indices);
  Term read(const ir::Expr& expr);
  Term element(ir::SymbolId id, std::vector<Term> indices, int lane, Role role = Role::Value);
  void write(const ir::Access& access, const std::vector<Term>& indices, const std::function<Term(int)>& lane_value,
             Term stored, const std::vector<Term>& values);
  Event* touch(const ir::Access& access, const std::vector<Term>& indices, const std::vector<Term>& values = {});
  void touch_source_bytes(const ir::Access& access, std::vector<Term> indices, Term limit);

  // watching.cpp
  void watch_memory();
  bool is_watched(ir::SymbolId id) const { return phase_ == Phase::Body && model_.memory.contains(id); }
  void break_stretches(const ir::Stmt& stmt, const Stretch& next);
  Term loaded(ir::SymbolId id, const std::vector<Term>& indices);
  Term progress(Role role, int index = 0);
  void note_found(Event* read, std::vector<Term> found);
  Term note_atomic(Event* atomic, const ir::Stmt& stmt, const std::vector<Term>& values);
  std::vector<Term> copied_row(const ir::Access& source, ir::SymbolId target, const std::vector<Term>& indices);

  // engines.cpp
  void count_engines();
  int commits_cell(ir::Queue queue) const;
  std::vector<Term> footprint_start(const ir::Access& access, std::vector<Term> corner);
  void locate_for_engine(const ir::Access& access, const std::vector<Term>& corner, const std::vector<Term>& values);
  void require_tensor_map(const ir::Access& access, const std::vector<Term>& corner);
  Term length_of(const ir::Access& access, const std::vector<Term>& values);
  void touch_in_other_blocks(const ir::Access& access, const std::vector<Term>& indices,
                             const std::vector<Term>& values);
  void touch_registers(const ir::Access& access, const std::vector<Term>& indices);
  void age_registers(const ir::Stmt& stmt);
  void add_engine_cells(const ir::Stmt& stmt, const ir::Effects& effects, std::set<int>& cells) const;

  // signals.cpp
  void count_rings(const PipelineHints& hints);
  void define_totals();
  void skip_rounds(ir::Span span);
  std::vector<int> skipped_cells(const Skip& skip) const;
  Progress progress_in(size_t ring) const;
  void note_signal(const ir::Stmt& stmt, const std::vector<std::vector<Term>>& indices,
                   const std::vector<Term>& values);
  void named_barrier(const ir::Stmt& stmt);
  void give(Signal signal, ir::Span span);
  Term token(ir::SymbolId memory, const std::vector<Term>& indices);
  void note_ending(ir::Span span);
  void add_ring_cells(const ir::Stmt& stmt, std::set<int>& cells) const;

  // teams.cpp
  Team meet_warps(Term first, int64_t count, bool orders, std::vector<Term> shared, ir::Span span);
  Formula has_bit(Term mask, Term position, int positions);
  Team meet(const ir::Stmt& stmt, const ir::Effects& effects, const std::vector<Term>& values,
            std::vector<Term> shared);
  Term shuffled(const ir::Stmt& stmt, const Team& team, const std::vector<Term>& values);
  Term voted(const ir::Stmt& stmt, const Team& team, Term predicate);
  Formula names_mate(Term mask);
  Formula has_lane(const Team& team, Term lane) const;
  Formula lane_exists(Term lane);
  Term own_lane();
  logic::Substitution in_lane(Term lane);

  // statements.cpp
  Exits statements(const std::vector<ir::Stmt>& list);
  Exits statement(const ir::Stmt& stmt);
  Exits branch(const ir::Stmt& stmt);
  void perform(const ir::Stmt& stmt);
  void wait_for_copies(const ir::Stmt& stmt, ir::Queue queue);
  Exits falling() const;
  static Path merge(Formula selector, Path first, Path second);
  Event here(EventKind kind, ir::Span span) const;
  Event& event(EventKind kind, ir::Span span);
  void require(Property property, Formula claim, ir::Span span, std::string text, ir::SymbolId symbol = -1);
  void record_fact(Formula fact) { facts_ = facts_ && implies(guard_, fact); }

  // loops.cpp
  Exits loop(const ir::Stmt& stmt);
  Exits iterate(const ir::Stmt& stmt, const LoopBounds& bounds, const ChangedCells& changed, const LoopHint& hint);
  ChangedCells changed_cells(const ir::Stmt& stmt) const;
  void start_iteration(Iteration& iteration);
  void check_closed_form(Term closed_form, const LoopBounds& bounds, Term counter) const;
  void require_hint(const Iteration& iteration, const Path& next);

  // provenance.cpp
  Moment moment() const;
  Term traced(Source::Kind kind, ir::Type type, std::vector<Term> operands, const ir::Expr* expr = nullptr,
              ir::SymbolId id = -1, Role role = Role::Value);
  Term lanes_of(const ir::Access& access, std::vector<Term> indices, const std::vector<Term>& values);
  void trace_store(const Event* store, Term value);
  void trace_local_write(const ir::Place& place, const std::vector<Term>& indices, Term value);
  void trace_carried(const ChangedCells& cells, const Moment& heads, const State& before, const State& head,
                     const Path& next);

  // tensor_values.cpp
  void trace_tensor_cores(const ir::Stmt& stmt, const std::vector<std::vector<Term>>& indices,
                          const std::vector<Term>& values);
  Term traced_product(const ir::Stmt& stmt, const std::vector<std::vector<Term>>& indices);
  Term each_cell(ir::SymbolId id, int cells, std::vector<Term> indices);
  Term each_cell(const ir::Place& place, std::vector<Term> indices);
  Term cell_at(Term each, Term position, Term lane = {});

  template <class Action>
  auto under(Formula condition, Action action) {
    const Formula outer = guard_;
    guard_ = guard_ && condition;
    auto result = action();
    guard_ = outer;
    return result;
  }

  const ir::Symbol& symbol(ir::SymbolId id) const { return model_.kernel->symbols[id]; }
  Term number(const Integer& value) const { return model_.store->constant(value); }
  Formula boolean(bool value) const { return model_.store->truth(value); }
  logic::Arithmetic& arithmetic() { return model_.arithmetic; }

  static constexpr int kCommitsCell = 0;
  enum RingCell { Steps, Arrivals, Bytes, Waits, RingCells };
  int ring_cell(size_t ring, RingCell which) const {
    return first_ring_cell_ + static_cast<int>(ring) * RingCells + which;
  }

  const HintSource* hints_;
  std::shared_ptr<const std::unordered_map<const ir::Stmt*, StatementId>> ids_;
  Model model_;
  Provenance* provenance_ = nullptr;  // the model's; null in a rehearsal
  std::vector<int> first_cell_;       // by symbol; -1 where every read is opaque or comes from memory
  int first_engine_cell_ = 0, first_ring_cell_ = 0;
  std::map<ir::SymbolId, int> age_cells_;  // of each local array that a wgmma uses
  std::vector<bool> written_;
  std::vector<Allocation> allocations_;  // by symbol: the one that is alive
  Phase phase_ = Phase::Precondition;
  State state_;
  Formula guard_, facts_;
  std::vector<int> loops_;
  std::vector<Term> bound_;                         // the variables of the quantifiers around the current expression
  std::vector<Term> universal_;                     // those that `truth` has left free
  std::unordered_map<int, Formula> mates_of_mask_;  // by term
  std::map<ir::SymbolId, Stretch> stretches_;       // of each followed memory
  Site site_;
};

}  // namespace kv::checker
