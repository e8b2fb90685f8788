#include "execute/run/compare.hpp"

#include <cmath>
#include <functional>
#include <random>

#include "fixtures.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

double between(std::mt19937_64& random, double low, double high) {
  return low + (high - low) * static_cast<double>(random() >> 11) * 0x1p-53;
}

bool agree(ir::Type type, const std::vector<double>& result, const std::vector<double>& reference) {
  const int64_t size = std::ssize(result);
  return run::compare(array_of(type, {size}, result), array_of(ir::Type::F64, {size}, reference), {}).agrees;
}

TEST_CASE("a comparison names the worst element") {
  using ir::Type;
  const run::Array reference = array_of(Type::F64, {2, 2}, {100, 0, NAN, HUGE_VAL});
  CHECK(run::compare(array_of(Type::F32, {2, 2}, {100.001, 0, NAN, HUGE_VAL}), reference, {}).agrees);
  CHECK(run::compare(array_of(Type::F32, {2, 2}, {100, 0.5, NAN, HUGE_VAL}), reference, {.absolute = 0.5}).agrees);
  CHECK(!run::compare(array_of(Type::F32, {2, 2}, {100.001, 0, NAN, HUGE_VAL}), reference, {.relative = 0}).agrees);
  CHECK(!run::compare(array_of(Type::F32, {2, 2}, {100, NAN, NAN, HUGE_VAL}), reference, {.relative = 1}).agrees);
  CHECK(!run::compare(array_of(Type::F32, {2, 2}, {100, 0, NAN, 1}), reference, {.relative = 1}).agrees);
  CHECK(run::compare(array_of(Type::I32, {3}, {1, 5, 9}), array_of(Type::I64, {3}, {1, 4, 7}), {}).text ==
        "2 of 3 elements differ (rtol 0, atol 0); the worst, [2], is 9 instead of 7");
}

TEST_CASE("outliers do not widen the tolerance of a reference that is otherwise zero") {
  std::vector<double> reference(200);
  for (int i = 0; i < 100; ++i) reference[i] = -1e7 * (i + 1);
  std::vector<double> result = reference;
  result.back() = 1e-6;
  CHECK(agree(ir::Type::F32, result, reference));
  result.back() = 3;
  CHECK_FALSE(agree(ir::Type::F32, result, reference));
}

TEST_CASE("no outlier widens another element's tolerance") {
  std::mt19937_64 random(1);
  const std::vector<std::function<double()>> outliers = {[] { return -1e9; },
                                                         [] { return -1e3; },
                                                         [] { return -HUGE_VAL; },
                                                         [] { return NAN; },
                                                         [&] { return between(random, -1, 1) - 1e4; },
                                                         [&] { return between(random, 1e9, 2e9); },
                                                         [&] { return between(random, -1e12, 1e12); },
                                                         [&] { return std::pow(10, between(random, 5, 30)); }};
  for (const double unit : {1.0, 1e-12}) {
    for (size_t kind = 0; kind < outliers.size(); ++kind) {
      for (const auto& [ordinary, others] :
           {std::pair(1000, 1), std::pair(500, 500), std::pair(100, 900), std::pair(5, 2000), std::pair(1, 100)}) {
        std::vector<double> reference(ordinary + others);
        for (int i = 0; i < ordinary + others; ++i) {
          reference[i] = unit * (i < ordinary ? between(random, -1, 1) : outliers[kind]());
        }
        INFO("outliers of kind " << kind << ", " << others << " beside " << ordinary << ", in units of " << unit);
        std::vector<double> result = reference;
        CHECK(agree(ir::Type::F32, result, reference));
        result[0] += unit * 1e-3;
        CHECK(!agree(ir::Type::F32, result, reference));
      }
    }
  }
  CHECK(!agree(ir::Type::F32, {1e-6, -1e9, 0, -1e9}, {0, -1e9, 0, -1e9}));
  CHECK(!agree(ir::Type::F32, {0, -1e4}, {0.5, -1e4}));
  CHECK(!agree(ir::Type::F16, {0.5, 0.25, 0, -6e4, -6e4, -6e4, -6e4}, {0.5, 0.25, 0.125, -6e4, -6e4, -6e4, -6e4}));
}

TEST_CASE("long sums that cancel match, also behind a mask or a ReLU") {
  constexpr int kTerms = 4096, kSums = 2048;
  std::mt19937_64 random(2);
  std::vector<float> terms(size_t{2} * (kTerms + kSums));
  for (float& term : terms) term = static_cast<float>(between(random, -100, 100));
  std::vector<double> rounded, exact;
  for (int sum = 0; sum < kSums; ++sum) {
    float narrow = 0;
    double wide = 0;
    for (int k = 0; k < kTerms; ++k) {
      narrow += terms[k] * terms[kTerms + sum + k] / 64;
      wide += double{terms[k]} * terms[kTerms + sum + k] / 64;
    }
    rounded.push_back(narrow);
    exact.push_back(wide);
  }
  const run::Array reference = array_of(ir::Type::F64, {kSums}, exact);
  REQUIRE(!run::compare(array_of(ir::Type::F32, {kSums}, rounded), reference, {.absolute = 0}).agrees);

  const std::vector<std::function<double(double, int)>> epilogues = {
      [](double sum, int) { return sum; }, [](double sum, int) { return std::max(sum, 0.0); },
      [](double sum, int i) { return i % 4 == 0 ? sum : -6e4; }, [](double sum, int) { return sum * 1e-8; }};
  for (const auto& epilogue : epilogues) {
    std::vector<double> result(kSums), wanted(kSums);
    for (int i = 0; i < kSums; ++i)
      std::tie(result[i], wanted[i]) = std::pair(epilogue(rounded[i], i), epilogue(exact[i], i));
    for (const ir::Type type : {ir::Type::F32, ir::Type::F16, ir::Type::BF16}) CHECK(agree(type, result, wanted));
  }
}

}  // namespace
}  // namespace kv::test
