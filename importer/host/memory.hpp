// The state of the host along one or several paths.
#pragma once

#include "importer/host/values.hpp"

namespace kv::importer::host {

struct State {
  // All hold here, and not all hold on any other path. Each was tested once those before it were true.
  std::vector<Term> path;
  std::map<int, std::shared_ptr<const Cells>> written;  // by object
  int epoch = 0;                                        // changes whenever an exposed object may
  // Of each <<<>>> whose arguments are being evaluated. An empty one stands for any number of unknown ones.
  std::vector<std::vector<Value>> configurations;
};

class Memory {
 public:
  static constexpr int64_t kLongestTable = 256;  // entries of an array of constants that is read at an unknown index

  Memory(Algebra& algebra, Values& values) : algebra_(algebra), values_(values) {}

  Value load(const State& state, const Value& address, int64_t size);
  void store(State& state, const Value& address, int64_t size, const Value& value);
  // Gives the objects that the address may lie in unknown contents. Only the environment's have a basis.
  void scramble(State& state, const Value& address, std::optional<lifted::Basis> basis = {});
  // What code that is not followed may do.
  void forget_exposed(State& state);
  // Exposes the objects of the values that were lost, and all that they reach. Returns the globals among them.
  std::vector<llvm::GlobalValue*> expose_lost(const State& state);
  int exposed_among(int first_objects) const;
  // Visits the objects, and all that they are known to lead to.
  void walk(const State& state, std::vector<int> pending, const std::function<void(int)>& visit);
  bool reaches(const State& state, const Value& value, const std::function<bool(const Object&)>& is_wanted);

  // Makes `state` cover both, and returns the condition that tells it from `other`.
  Term merge(State& state, const State& other);
  std::shared_ptr<const Cells> contents(const State& state, int object);
  // Visits the runs of bytes that neither cuts.
  void for_each_run(const Cells& a, const Cells& b, const std::function<void(const Cell&, const Value&)>& visit);

 private:
  Value load_from(const State& state, const Pointer& pointer, int64_t size);
  std::optional<Value> entry_of(const Cells& cells, int64_t bytes, Term offset, int64_t size);
  void store_to(State& state, const Pointer& pointer, int64_t size, const Value& value, Term condition);
  void scramble_object(State& state, int object, std::optional<lifted::Basis> basis = {});
  void trace_store(const Object& target, std::optional<int64_t> offset, int64_t size, const Value& value);
  void note_write(State& state, int object);
  std::shared_ptr<const Cells> unknown_contents(int object, std::optional<lifted::Basis> basis = {});
  void mark_lost(const State& state);

  Algebra& algebra_;
  Values& values_;
  int epochs_ = 0;
  std::map<std::pair<int, int>, std::shared_ptr<const Cells>> unwritten_;  // by object and epoch
  std::vector<int> exposed_;                                               // the private ones
  std::vector<llvm::GlobalValue*> lost_globals_;
};

}  // namespace kv::importer::host
