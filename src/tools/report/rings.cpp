#include "tools/report/rings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numbers>

#include "tools/report/escape.hpp"

namespace kv::report {
namespace {

std::string_view class_of(const RingPicture::Stage& stage) {
  if (!stage.is_initialised) return "fresh";
  return !stage.waiting.empty() ? "awaited" : stage.pending < stage.count || stage.bytes != 0 ? "begun" : "idle";
}

std::string state_of(const RingPicture::Stage& stage) {
  if (!stage.is_initialised) return "not initialised";
  std::string text = fmt::format("phase {}, {} of {} arrivals", stage.phase, stage.count - stage.pending, stage.count);
  if (stage.bytes != 0)
    text += fmt::format(", {} bytes {}", std::abs(stage.bytes), stage.bytes > 0 ? "to come" : "too many");
  if (!stage.waiting.empty()) text += fmt::format("; awaited by {}", fmt::join(stage.waiting, ", "));
  return text;
}

// The stages lie clockwise from the top.
std::string html_ring(const RingPicture& ring) {
  constexpr double kRadius = 44, kLargest = 14;
  const double step = 2 * std::numbers::pi / static_cast<double>(ring.stages.size());
  const double size = std::min(kLargest, kRadius * step / 2.2);
  std::string drawing = fmt::format(R"(<circle class="track" r="{}"/>)", kRadius), legend;
  for (size_t index = 0; index < ring.stages.size(); ++index) {
    const RingPicture::Stage& stage = ring.stages[index];
    const double angle = step * static_cast<double>(index), x = kRadius * std::sin(angle),
                 y = -kRadius * std::cos(angle);
    drawing += fmt::format(
        R"(<circle class="{0}" cx="{1:.1f}" cy="{2:.1f}" r="{3:.1f}"/><text x="{1:.1f}" y="{2:.1f}" font-size="{3:.1f}">{4}</text>)",
        class_of(stage), x, y, size, index);
    legend += fmt::format(R"(<li class="{}"><b>{}</b> {}</li>)", class_of(stage), index, markup(state_of(stage)));
  }
  return fmt::format(
      R"(<h4>The ring <code>{0}</code> at the fault</h4><div class="ring">)"
      R"(<svg viewBox="-60 -60 120 120" role="img" aria-label="the stages of {0}">{1}</svg><ul>{2}</ul></div>)"
      "\n",
      markup(ring.symbol), drawing, legend);
}

}  // namespace

std::string html_rings(const std::vector<RingPicture>& rings) {
  std::string out;
  for (const RingPicture& ring : rings) out += html_ring(ring);
  return out;
}

}  // namespace kv::report
