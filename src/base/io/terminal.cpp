#include "base/io/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace kv::io {
namespace {

constexpr std::chrono::milliseconds kFirstDraw(200);
constexpr std::chrono::milliseconds kRedraw(80);
constexpr size_t kBarCells = 24;

bool is_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return isatty(fileno(stream)) && !(kind && std::string_view(kind) == "dumb");
}

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

bool wants_colour(std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  return is_terminal(stream) && !(no_colour && *no_colour);
}

ProgressBar::ProgressBar(std::string label, uint64_t total)
    : label_(std::move(label)),
      total_(total),
      enabled_(total > 0 && is_terminal(stderr)),
      next_draw_(std::chrono::steady_clock::now() + kFirstDraw) {}

void ProgressBar::advance(uint64_t steps, std::string_view detail) {
  if (!enabled_) return;
  const std::lock_guard lock(mutex_);
  done_ = std::min(total_, done_ + steps);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + kRedraw;

  const auto filled = static_cast<size_t>(static_cast<double>(done_) / static_cast<double>(total_) * kBarCells);
  std::string line = label_ + " [" + std::string(filled, '=') + std::string(kBarCells - filled, ' ') + "] " +
                     std::to_string(done_) + "/" + std::to_string(total_) + " " + std::string(detail);
  // A line that wraps could not be erased.
  line.resize(std::min(line.size(), terminal_columns() - 1));
  std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
  visible_ = true;
}

void ProgressBar::erase() {
  const std::lock_guard lock(mutex_);
  if (visible_) std::fputs("\r\x1b[K", stderr);
  visible_ = false;
}

}  // namespace kv::io
