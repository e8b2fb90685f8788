// Where an infinity may get to. It may start a maximum or minimum, be chosen, stored and compared, and -inf may mask
// an exponential or be added as a mask. Every other operand that it could reach has to be proved finite.
#pragma once

#include "checker/ensures/memory.hpp"

namespace kv::ensures {

class Infinities {
 public:
  // Where it `happens`, the token must not be the infinity of that side.
  struct Operand {
    Term token;
    ir::Type type = ir::Type::F32;
    Side side = Side::Low;
    Formula happens;
  };

  Infinities(const checker::Model& model, const Memory& memory);

  // Null if the kernel has a reading in real numbers, once those operands are finite.
  const char* obstacle() const { return obstacle_; }
  const std::vector<Operand>& operands() const { return operands_; }

  bool reaches(const checker::Source& source, Side side) const { return reached_.contains({&source, side}); }
  // Of `exp(a)`, `exp(a - b)`, `exp((a - b) * c)` and their like: `a` if it may be -inf, and otherwise null.
  Term mask(const checker::Source& source) const { return masks_.contains(&source) ? masks_.at(&source) : Term(); }
  // It is such a difference or product, which has no value of its own.
  bool is_masked(const checker::Source& source) const { return masked_.contains(&source); }
  // Of `a + b`: where one of the two is plainly -inf, and so the sum is. False of anything else.
  Formula sinks(const checker::Source& source) const;

 private:
  Formula is_plainly_lowest(Term token, ir::Type type);
  const checker::Source* source(Atom atom) const;
  bool may_be(Term token, ir::Type type, Side side);
  bool is_stored(const checker::Source& load, Side side) const;
  bool passes_on(const checker::Source& source, Side side);
  void spread();
  Formula is_positive(Term token, ir::Type type) const;
  Term find_mask(const checker::Source& user, size_t position, Formula passes);
  void find_operands(const checker::Source& source, Formula happens);

  const checker::Model& model_;
  const Memory& memory_;
  const char* obstacle_ = nullptr;
  std::set<std::pair<const checker::Source*, Side>> reached_;
  std::set<std::pair<const Write*, Side>> stored_;
  std::map<std::tuple<int, ir::Type, Side>, bool> answers_;  // of may_be(), in one round
  std::map<const checker::Source*, Term> masks_;
  std::set<const checker::Source*> masked_;
  std::map<std::pair<const checker::Source*, size_t>, Formula> excused_;  // where that operand may be -inf
  std::map<const checker::Source*, Formula> sinking_;
  std::map<std::pair<int, ir::Type>, Formula> plainly_lowest_;
  std::vector<Operand> operands_;
};

}  // namespace kv::ensures
