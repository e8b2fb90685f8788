#include "kernels/idioms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <random>

namespace kv::test {
namespace {

constexpr char kChoice = '$', kSlip = '`';

struct Idiom {
  std::string name, parameters, condition, body;
};

const std::vector<Idiom>& idioms() {
  static const std::vector<Idiom> all = [] {
    std::vector<Idiom> read;
    std::ifstream file("tests/kernels/idioms.txt");
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with("== ")) {
        Idiom& idiom = read.emplace_back(Idiom{line.substr(3)});
        std::getline(std::getline(file, idiom.parameters), idiom.condition);
      } else if (!read.empty() && !line.empty()) {
        read.back().body += "    " + line + "\n";
      }
    }
    return read;
  }();
  return all;
}

std::string kernel_of(const std::vector<Idiom>& parts, int threads) {
  std::string parameters, conditions, body;
  for (const Idiom& part : parts) {
    parameters += ",\n    " + part.parameters;
    conditions += "  requires " + part.condition + "\n";
    body += "  {\n" + part.body + "  }\n";
  }
  return fmt::format(
      "kernel k<T = {}>(in Sizes: u8[G, N]{})\n  requires G <= 64\n{}  grid(G)\n  block(T)\n{{\n"
      "  let t = threadIdx.x;\n  let b = blockIdx.x;\n{}}}\n",
      threads, parameters, conditions, body);
}

// Replaces each group between two marks by the option that `pick` takes from it.
std::string resolved(std::string text, char mark, const std::function<std::string(std::vector<std::string>)>& pick) {
  for (size_t start = text.find(mark); start != std::string::npos; start = text.find(mark, start)) {
    const size_t length = text.find(mark, start + 1) - start;
    std::vector<std::string> options(1);
    for (const char each : text.substr(start + 1, length - 1)) {
      if (each == '@') {
        options.emplace_back();
      } else {
        options.back() += each;
      }
    }
    text.replace(start, length + 1, pick(std::move(options)));
  }
  return text;
}

// The text with the first option everywhere, and then with each other option alone.
std::vector<std::pair<std::string, std::string>> departures(const std::string& text, char mark,
                                                            std::string (*spelling)(const std::string&)) {
  std::vector<std::pair<std::string, std::string>> all;
  for (size_t wanted = 0, count = 0; wanted <= count; ++wanted) {
    count = 0;
    std::string taken;
    std::string result = resolved(text, mark, [&](const std::vector<std::string>& options) {
      const size_t before = std::exchange(count, count + options.size() - 1);
      return wanted > before && wanted <= count ? spelling(taken = options[wanted - before]) : options[0];
    });
    all.emplace_back(std::move(result), taken);
  }
  return all;
}

std::string as_written(const std::string& option) { return option; }
std::string without_property(const std::string& slip) { return slip.substr(slip.find(':') + 1); }

}  // namespace

std::vector<Variant> idiom_variants() {
  std::vector<Variant> all;
  for (const Idiom& idiom : idioms()) {
    const auto forms = departures(kernel_of({idiom}, 64), kChoice, as_written);
    for (const auto& [form, choice] : forms)
      all.push_back({idiom.name, departures(form, kSlip, without_property).front().first});
    for (const auto& [source, slip] : departures(forms.front().first, kSlip, without_property)) {
      const auto* const property = std::ranges::find(kPropertyNames, slip.substr(0, slip.find(':')));
      if (!slip.empty()) all.push_back({idiom.name, source, static_cast<Property>(property - kPropertyNames.begin())});
    }
  }
  return all;
}

std::string generate_from_idioms(uint64_t seed) {
  constexpr std::array kExtras = {"sync;", "warp_sync;", "fence();", "fence(scope = block);", "grid_sync();"};
  std::mt19937_64 random(seed);
  std::vector<Idiom> parts = {idioms()[random() % idioms().size()]};
  if (const Idiom& other = idioms()[random() % idioms().size()]; random() % 4 == 0 && other.name != parts[0].name)
    parts.push_back(other);
  for (Idiom& part : parts) {
    const size_t end = part.body.find(";\n", random() % (3 * part.body.size()));
    if (end != std::string::npos) part.body.insert(end + 1, std::string(" ") + kExtras.at(random() % kExtras.size()));
  }
  const std::string form = resolved(kernel_of(parts, random() % 2 == 0 ? 32 : 64), kChoice,
                                    [&](const auto& options) { return options[random() % options.size()]; });
  return resolved(form, kSlip, [&](const auto& options) {
    return random() % 6 == 0 ? without_property(options[1 + random() % (options.size() - 1)]) : options[0];
  });
}

}  // namespace kv::test
