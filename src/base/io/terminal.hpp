// What is shown only to a person at a terminal.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>

namespace kv::io {

// True for a terminal that can show colour, unless NO_COLOR is set.
bool wants_colour(std::FILE* stream);

// One line on standard error, erased at the end. It shows only on a terminal, and only for work that takes more than
// a moment. Thread-safe.
class ProgressBar {
 public:
  ProgressBar(std::string label, uint64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  // Counts `steps` more as done; 0 only redraws. `detail` says what is being worked on.
  void advance(uint64_t steps = 1, std::string_view detail = {});

  // Call this before printing anything else. The next advance() brings the bar back.
  void erase();

 private:
  std::string label_;
  uint64_t total_;
  uint64_t done_ = 0;
  bool enabled_;
  bool visible_ = false;
  std::chrono::steady_clock::time_point next_draw_;
  std::mutex mutex_;
};

}  // namespace kv::io
