#include "driver/fixes/extents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "execute/interpreter/observer.hpp"
#include "refute/counterexample/candidates.hpp"
#include "refute/counterexample/screen.hpp"

namespace kv::fixes {
namespace {

constexpr size_t kSamples = 4, kMostFactors = 4, kMostTermsInExtents = 10;
constexpr int64_t kStepsForASample = 60'000'000, kLargestDivisor = 4096;
constexpr auto kRaggedValues = std::to_array({37, 5, 71, 11, 43, 7, 83, 13, 19, 3, 29});
constexpr auto kTileCounts = std::to_array({1, 2, 3, 1, 5, 2, 1});

class Reach : public interpreter::Observer {
 public:
  void access(const interpreter::Access& access, interpreter::Column offsets,
              const interpreter::Lanes& lanes) override {
    int64_t& end = ends[access.symbol];
    for (const interpreter::Lane lane : lanes) {
      if (offsets.number(lane) < 0) continue;
      end = std::max(end, offsets.number(lane) + (access.rows - 1) * access.pitch + access.width_of(lane));
    }
  }

  std::map<ir::SymbolId, int64_t> ends;
};

struct Sample {
  std::vector<Integer> values;  // of the terms
  std::map<ir::SymbolId, int64_t> ends;
};

// Indices are largest in the corners of the grid, as a rule.
std::optional<Sample> sample_at(const interpreter::Interpreter& compiled, const std::vector<Term>& terms,
                                const interpreter::NamedValues& wanted, const pipeline::Options& options) {
  const ir::Kernel& kernel = compiled.kernel();
  std::optional<interpreter::Launch> launch = counterexample::launch_near(kernel, wanted);
  if (!launch) return std::nullopt;
  const interpreter::Admission admission = interpreter::admit(kernel, *launch, {.check_contents = false});
  if (!admission.runnable()) return std::nullopt;
  const interpreter::Dim3& grid = admission.geometry.grid;
  Reach reach;
  interpreter::Options run{.max_steps = kStepsForASample,
                           .deadline = options.deadline,
                           .only = {Property::Barrier},
                           .check_contents = false,
                           .describe = false,
                           .observer = &reach};
  constexpr int64_t kBlocksRunWhole = 256;
  if (grid[0] * grid[1] * grid[2] > kBlocksRunWhole) run.blocks = {{0, 0, 0}, {grid[0] - 1, grid[1] - 1, grid[2] - 1}};
  if (compiled.run(*launch, run).status != interpreter::Status::Finished) return std::nullopt;
  Sample sample{.ends = std::move(reach.ends)};
  for (const Term& term : terms)
    sample.values.push_back(interpreter::evaluate(kernel, *launch, term.value).value_or(0));
  return sample;
}

// Each argument takes the values in turn, from a start and with a stride of its own.
std::vector<Sample> samples_of(const interpreter::Interpreter& compiled, const std::vector<Term>& terms,
                               std::span<const int> values, int64_t unit, const pipeline::Options& options) {
  std::vector<Sample> samples;
  for (size_t round = 0; round < kSamples; ++round) {
    interpreter::NamedValues wanted;
    for (const ir::Symbol& symbol : compiled.kernel().symbols) {
      if (symbol.space != ir::Space::Size && symbol.space != ir::Space::Scalar) continue;
      const size_t position = wanted.size();
      wanted.emplace_back(symbol.name, unit * values[(position + round * (position % 3 + 1)) % values.size()]);
    }
    std::optional<Sample> sample = sample_at(compiled, terms, wanted, options);
    if (!sample) return {};
    samples.push_back(std::move(*sample));
  }
  return samples;
}

struct Monomial {
  std::string text;
  std::vector<Integer> values;  // in each sample
  size_t last_factor = 0;
};

// The fewest factors first.
std::vector<Monomial> monomials_of(const std::vector<Term>& terms, const std::vector<Sample>& samples) {
  std::vector<Monomial> all = {{"", std::vector<Integer>(samples.size(), 1)}};
  for (size_t degree = 0, start = 0; degree < kMostFactors; ++degree) {
    for (const size_t end = all.size(); start < end; ++start) {
      for (size_t i = all[start].last_factor; i < std::min(terms.size(), kMostTermsInExtents); ++i) {
        Monomial longer = all[start];
        longer.text += (degree == 0 ? "" : " * ") + terms[i].name;
        longer.last_factor = i;
        for (size_t n = 0; n < samples.size(); ++n) longer.values[n] *= samples[n].values[i];
        all.push_back(std::move(longer));
      }
    }
  }
  all.erase(all.begin());
  return all;
}

Integer rounded_up(const mpq_class& number) {
  Integer result;
  mpz_cdiv_q(result.get_mpz_t(), number.get_num_mpz_t(), number.get_den_mpz_t());
  return result;
}

// `a * m + b`, with whole numbers.
std::optional<std::string> linear_fit(const Monomial& monomial, const std::vector<Integer>& needed) {
  const std::vector<Integer>& values = monomial.values;
  const size_t other =
      std::ranges::find_if(values, [&](const Integer& value) { return value != values[0]; }) - values.begin();
  if (other == values.size()) return std::nullopt;
  const Integer slope = (needed[other] - needed[0]) / (values[other] - values[0]), rest = needed[0] - slope * values[0];
  for (size_t n = 0; n < needed.size(); ++n) {
    if (slope < 1 || slope * values[n] + rest != needed[n]) return std::nullopt;
  }
  const std::string product = (slope == 1 ? "" : slope.get_str() + " * ") + monomial.text;
  return rest <= 0 ? product : product + " + " + rest.get_str();
}

std::optional<std::string> quotient_fit(const Monomial& monomial, const std::vector<Integer>& needed) {
  for (int64_t divisor = 2; divisor <= kLargestDivisor; divisor *= 2) {
    const auto fits = [&](const Integer& value, const Integer& count) {
      return (value + divisor - 1) / divisor == count;
    };
    if (std::ranges::equal(monomial.values, needed, fits))
      return fmt::format("ceil_div({}, {})", monomial.text, divisor);
  }
  return std::nullopt;
}

std::optional<std::string> formula_for(const std::vector<Monomial>& monomials, const std::vector<Integer>& needed) {
  if (std::ranges::count(needed, needed[0]) == std::ssize(needed)) return needed[0].get_str();
  for (const Monomial& monomial : monomials) {
    if (auto text = linear_fit(monomial, needed)) return text;
    if (auto text = quotient_fit(monomial, needed)) return text;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::map<ir::SymbolId, std::string>> guess_extents(
    const ir::Kernel& kernel, const std::vector<Term>& terms, const std::map<ir::SymbolId, mpq_class>& cells_an_element,
    const pipeline::Options& options) {
  const interpreter::Interpreter compiled(kernel);
  const int64_t tile = counterexample::round_value(counterexample::Features(kernel));
  std::map<ir::SymbolId, std::string> found, constant;
  // Ragged sizes are the cheaper, but a kernel that overruns its edge, or sizes within one tile, make them tell little.
  for (const bool is_round : {false, true}) {
    const std::vector<Sample> samples = is_round ? samples_of(compiled, terms, kTileCounts, tile, options)
                                                 : samples_of(compiled, terms, kRaggedValues, 1, options);
    if (samples.empty()) continue;
    const std::vector<Monomial> monomials = monomials_of(terms, samples);
    for (const auto& [id, cells] : cells_an_element) {
      std::vector<Integer> needed;
      needed.reserve(samples.size());
      for (const Sample& sample : samples)
        needed.push_back(rounded_up(mpq_class(sample.ends.contains(id) ? sample.ends.at(id) : 0) / cells));
      const std::optional<std::string> formula = formula_for(monomials, needed);
      if (formula && *formula == needed[0].get_str()) {
        constant[id] = *formula;
      } else if (formula) {
        found[id] = *formula;
      }
    }
  }
  found.merge(constant);
  return found.size() == cells_an_element.size() ? std::optional(found) : std::nullopt;
}

}  // namespace kv::fixes
