#include "checker/safety/admission.hpp"

#include "checker/ir/evaluate.hpp"
#include "checker/ir/query.hpp"

namespace kv::checker {
namespace {

class ContractEvaluator {
 public:
  ContractEvaluator(const ir::Kernel& kernel, const ExampleLaunch& launch) : kernel_(kernel), launch_(launch) {}

  void check() {
    for (ir::SymbolId id = 0; id < static_cast<int>(kernel_.symbols.size()); ++id) {
      const ir::Symbol& symbol = kernel_.symbols[id];
      if (symbol.space == ir::Space::Size)
        need(stored(id, {}) >= symbol.least_size() && stored(id, {}) <= ir::kMaxSize);
    }
    check_preconditions(false);
    for (const ir::Symbol& symbol : kernel_.symbols) {
      if (symbol.space == ir::Space::Buffer) check_layout(symbol);
    }
    check_preconditions(true);
  }

 private:
  static void need(bool condition) {
    if (!condition) throw ir::Evaluator::Undefined{};
  }

  void check_preconditions(bool on_contents) {
    for (const ir::Clause& clause : kernel_.preconditions) {
      if (ir::reads_buffer(kernel_, clause.condition) == on_contents) need(value(clause.condition) != 0);
    }
  }

  void check_layout(const ir::Symbol& buffer) {
    const auto bounded = [&](const ir::Expr& expr) {
      Integer number = value(expr);
      need(number >= 0 && number <= ir::kMaxBufferBytes);
      return number;
    };
    Integer elements = 1;
    Integer reach = 1;
    for (size_t i = 0; i < buffer.shape.size(); ++i) {
      const Integer extent = bounded(buffer.shape[i]);
      elements *= extent;
      if (!buffer.strides.empty()) reach += (extent - 1) * bounded(buffer.strides[i]);
    }
    need((buffer.strides.empty() || elements == 0 ? elements : reach) * bytes(buffer.type) <= ir::kMaxBufferBytes);
  }

  Integer stored(ir::SymbolId id, const std::vector<Integer>& indices) const {
    Integer result = launch_.fills.contains(id) ? launch_.fills.at(id) : 0;
    if (launch_.values.contains(id) && launch_.values.at(id).contains(indices))
      result = launch_.values.at(id).at(indices);
    need(result >= lowest(kernel_.symbols[id].type) && result <= highest(kernel_.symbols[id].type));
    return result;
  }

  Integer value(const ir::Expr& expr) { return evaluator_.value(expr); }

  const ir::Kernel& kernel_;
  const ExampleLaunch& launch_;
  ir::Evaluator evaluator_{kernel_, [this](ir::SymbolId id, const auto& indices) { return stored(id, indices); }};
};

}  // namespace

bool admits(const ir::Kernel& kernel, const ExampleLaunch& launch) {
  try {
    ContractEvaluator(kernel, launch).check();
    return true;
  } catch (const ir::Evaluator::Undefined&) {
    return false;
  }
}

}  // namespace kv::checker
