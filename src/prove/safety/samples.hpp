// The model at one large launch, as numbers. Hints are guessed from these, so the contract need not admit the launch.
#pragma once

#include <span>

#include "checker/safety/model.hpp"

namespace kv::prover {

class Sample {
 public:
  enum class Size { Larger, Smaller };

  Sample(const checker::Model& model, Size size);

  // Moves to a thread of the first cluster.
  void move_to(int64_t thread, int64_t rank = 0, int64_t peer = 0);
  void set(logic::Term variable, const Integer& value);

  // Empty where that needs a value which the model leaves open.
  std::optional<Integer> value(logic::Term term);
  bool holds(logic::Formula formula) { return truth(formula) == true; }

  // Where the thread ends; null if that is not known.
  const checker::Event* ending();

  // Calls `visit` in some early, middle and last iterations of the loops.
  void in_some_iterations(std::span<const int> loops, const std::function<void()>& visit);

 private:
  std::optional<bool> truth(logic::Formula formula);
  std::optional<Integer> value_of(logic::Atom atom);
  std::optional<Integer> application(logic::Atom atom);
  std::optional<Integer> exit(logic::Atom atom, const std::vector<Integer>& args);
  std::optional<Integer> total(logic::Atom atom, std::vector<Integer> args);

  const checker::Model* model_;
  Size size_;
  std::map<logic::Atom, Integer> variables_;
  std::unordered_map<logic::Atom, std::optional<Integer>> known_;
  std::shared_ptr<logic::Arithmetic> ranges_;
  std::shared_ptr<std::map<std::pair<int, std::vector<Integer>>, std::optional<Integer>>> exits_;
  std::shared_ptr<std::map<std::pair<int, std::vector<Integer>>, std::vector<Integer>>> totals_;
};

// The coordinates of the thread with that number.
checker::Triple thread_numbered(const checker::Model& model, logic::Term number);
logic::Term in_thread(const checker::Model& model, logic::Term term, int64_t number);

}  // namespace kv::prover
