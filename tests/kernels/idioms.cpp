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

// Each has only a name and a body, which is a whole kernel.
const std::vector<Idiom>& pipelines() {
  static const std::vector<Idiom> all = [] {
    std::vector<Idiom> read;
    std::ifstream file("tests/kernels/pipelines.txt");
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with("== ")) {
        read.push_back({line.substr(3)});
      } else if (!read.empty()) {
        read.back().body += line + "\n";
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
    bool in_slip = false;
    for (const char each : text.substr(start + 1, length - 1)) {
      in_slip = in_slip != (each == kSlip);
      if (each == '@' && !in_slip) {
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

void add_variants(std::vector<Variant>& all, const std::string& name, const std::string& kernel) {
  const auto forms = departures(kernel, kChoice, as_written);
  for (const auto& [form, choice] : forms)
    all.push_back({name, departures(form, kSlip, without_property).front().first});
  for (const auto& [source, slip] : departures(forms.front().first, kSlip, without_property)) {
    if (slip.empty()) continue;
    const size_t start = slip.starts_with('?') ? 1 : 0;
    const auto* const property = std::ranges::find(kPropertyNames, slip.substr(start, slip.find(':') - start));
    all.push_back({name, source, static_cast<Property>(property - kPropertyNames.begin()), start == 0});
  }
}

// Each slip is made once in so many times.
std::string at_random(const std::string& kernel, std::mt19937_64& random, uint64_t rarity) {
  const std::string form =
      resolved(kernel, kChoice, [&](const auto& options) { return options[random() % options.size()]; });
  return resolved(form, kSlip, [&](const auto& options) {
    return random() % rarity == 0 ? without_property(options[1 + random() % (options.size() - 1)]) : options[0];
  });
}

}  // namespace

std::vector<Variant> idiom_variants() {
  std::vector<Variant> all;
  for (const Idiom& idiom : idioms()) add_variants(all, idiom.name, kernel_of({idiom}, 64));
  return all;
}

std::vector<Variant> pipeline_variants() {
  std::vector<Variant> all;
  for (const Idiom& idiom : pipelines()) add_variants(all, idiom.name, idiom.body);
  return all;
}

std::string generate_pipeline(uint64_t seed) {
  constexpr std::array kExtras = {"sync;", "warp_sync;", "named_sync(8 + threadIdx.x / 32, 32);",
                                  "if threadIdx.x == 0 { return; }", "commit; wait 0;"};
  std::mt19937_64 random(seed);
  std::string kernel = at_random(pipelines()[random() % pipelines().size()].body, random, 12);
  if (const size_t end = kernel.find(";\n", random() % (3 * kernel.size())); end != std::string::npos)
    kernel.insert(end + 1, std::string(" ") + kExtras.at(random() % kExtras.size()));
  // Two lines change places, which no slip may have foreseen.
  const size_t first = kernel.find(";\n", random() % (3 * kernel.size()));
  const size_t second = first == std::string::npos ? first : kernel.find('\n', first + 2);
  const size_t third = second == std::string::npos ? second : kernel.find('\n', second + 1);
  if (third == std::string::npos) return kernel;
  const std::string one = kernel.substr(first + 2, second - first - 1),
                    other = kernel.substr(second + 1, third - second);
  const auto stands_alone = [](const std::string& line) {
    return std::ranges::count(line, '{') == std::ranges::count(line, '}') && line.find("else") == std::string::npos &&
           line.find("let ") == std::string::npos && line.find("var ") == std::string::npos &&
           line.find("shared ") == std::string::npos;
  };
  return stands_alone(one) && stands_alone(other) ? kernel.replace(first + 2, one.size() + other.size(), other + one)
                                                  : kernel;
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
  const std::string kernel = kernel_of(parts, random() % 2 == 0 ? 32 : 64);
  return at_random(kernel, random, 6);
}

}  // namespace kv::test
