// Where a float that a `bitcast` made may get to. It may be a NaN or an infinity, and so may all that is made from it.
#pragma once

#include "checker/ensures/memory.hpp"

namespace kv::ensures {

class Bitcasts {
 public:
  Bitcasts(const checker::Model& model, const Memory& memory);

  bool reach(Term token);

 private:
  const checker::Model& model_;
  bool has_any_ = false;
  std::set<logic::Function> reached_;
  std::map<int, bool> answers_;  // of reach(), since `reached_` last grew
};

}  // namespace kv::ensures
