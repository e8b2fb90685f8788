// Linear inequalities over the real numbers, by Fourier-Motzkin elimination.
#pragma once

#include <gmpxx.h>

#include <map>
#include <optional>
#include <vector>

namespace kv::ensures_prover {

using LinearForm = std::map<int, mpq_class>;  // coefficients by unknown, none of them 0
inline constexpr int kConstantTerm = -1;

void add_multiple(LinearForm& form, const LinearForm& other, const mpq_class& times);

// For each fact a multiple, at least 0, such that `total` less those multiples is a constant that is not negative.
std::optional<std::vector<mpq_class>> multiples_below(const LinearForm& total, const std::vector<LinearForm>& facts);

}  // namespace kv::ensures_prover
