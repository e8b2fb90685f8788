// Searches end after a counted number of steps, so that a verdict does not depend on the machine or its load.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace kv::solver {

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

struct OutOfSteps {};
struct OutOfTime {};

inline void check_deadline(const Deadline& deadline) {
  if (deadline && std::chrono::steady_clock::now() > *deadline) throw OutOfTime{};
}

// A step is roughly one operation on a row of the tableau.
class Budget {
 public:
  explicit Budget(int64_t steps) : left_(steps) {}

  void spend(size_t steps) {
    left_ -= static_cast<int64_t>(steps);
    if (left_ < 0) throw OutOfSteps{};
  }
  int64_t left() const { return left_; }

 private:
  int64_t left_;
};

}  // namespace kv::solver
