// The tableau's numbers. Nearly all fit in a word, where GMP would spend its time allocating; those of 64-bit wrapping
// arithmetic do not.
#pragma once

#include <compare>
#include <memory>
#include <numeric>

#include "checker/logic/terms.hpp"
#include "prove/solver/budget.hpp"

namespace kv::solver {

class Wide {
 public:
  Wide(int64_t value = 0) : word_(value) {}
  explicit Wide(const Integer& value) {
    constexpr size_t kMaxBits = 400;
    const size_t bits = mpz_sizeinbase(value.get_mpz_t(), 2);
    if (bits > kMaxBits) throw OutOfSteps{};
    word_ = bits < 64 ? value.get_si() : sgn(value);
    if (bits >= 64) big_ = std::make_shared<const Integer>(value);
  }

  bool is_big() const { return big_ != nullptr; }
  bool is_zero() const { return word_ == 0; }
  Integer integer() const { return big_ ? *big_ : Integer(word_); }
  long double real() const { return big_ ? static_cast<long double>(big_->get_d()) : static_cast<long double>(word_); }

  friend bool operator==(const Wide& a, const Wide& b) { return std::is_eq(a <=> b); }
  friend std::strong_ordering operator<=>(const Wide& a, const Wide& b) {
    return a.big_ || b.big_ ? cmp(a.integer(), b.integer()) <=> 0 : a.word_ <=> b.word_;
  }

  friend Wide operator+(const Wide& a, const Wide& b) {
    int64_t sum = 0;
    if (a.big_ || b.big_ || __builtin_add_overflow(a.word_, b.word_, &sum) || sum == INT64_MIN) {
      return Wide(Integer(a.integer() + b.integer()));
    }
    return sum;
  }
  friend Wide operator*(const Wide& a, const Wide& b) {
    int64_t product = 0;
    if (a.big_ || b.big_ || __builtin_mul_overflow(a.word_, b.word_, &product) || product == INT64_MIN) {
      return Wide(Integer(a.integer() * b.integer()));
    }
    return product;
  }
  friend Wide operator-(const Wide& a) { return a * -1; }
  friend Wide operator-(const Wide& a, const Wide& b) { return a + -b; }
  friend Wide magnitude(const Wide& a) { return a.word_ < 0 ? -a : a; }

  // Rounds down. The divisor is positive.
  friend Wide operator/(const Wide& a, const Wide& b) {
    if (a.big_ || b.big_) return Wide(logic::floor_divide(a.integer(), b.integer()));
    return b.word_ == 1 ? a.word_ : a.word_ / b.word_ - (a.word_ % b.word_ < 0 ? 1 : 0);
  }
  friend Wide common_divisor(const Wide& a, const Wide& b) {
    return a.big_ || b.big_ ? Wide(Integer(gcd(a.integer(), b.integer()))) : Wide(std::gcd(a.word_, b.word_));
  }

 private:
  int64_t word_;  // never INT64_MIN; for a big number, its sign
  std::shared_ptr<const Integer> big_;
};

}  // namespace kv::solver
