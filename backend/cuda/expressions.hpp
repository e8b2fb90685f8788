// Expressions as C++. Each has the C++ type of its IR type, whatever C++ would promote it to.
#pragma once

#include <map>

#include "backend/cuda/helpers.hpp"
#include "backend/cuda/names.hpp"
#include "backend/cuda/parameters.hpp"
#include "backend/cuda/ranges.hpp"
#include "backend/cuda/spelling.hpp"
#include "checker/ir/asynchronous.hpp"

namespace kv::cuda {

// A kernel's body runs on the device. Its contract runs on the host, where it reads no buffer.
enum class Side { Device, Host };

class Expressions {
 public:
  // Adds to `helpers` the ones that the text it returns needs.
  Expressions(const ir::Kernel& kernel, Side side, Helpers& helpers);

  Code operator()(const ir::Expr& expr);
  Code constant(ir::Type type, const Integer& value);

  // symbol[indices...], where the indices are within bounds.
  Code cell(ir::SymbolId id, const std::vector<ir::Expr>& indices);
  Code buffer_cell(ir::SymbolId id, const std::vector<Code>& indices);

  Code cell(const ir::Place& place) { return cell(place.symbol, place.indices); }
  Code address(const ir::Place& place) { return prefix("&", cell(place)); }
  Code first_element(const ir::Place& place);
  Code tile_address(const ir::Place& corner);  // of a box in a slot
  Code bitcast(ir::Type to, const Code& operand);

  // The kernel's parameter for one of its ir::tensor_maps().
  const std::string& tensor_map(const ir::TensorMap& map) const;

  // From here on, the variable of that name holds threadIdx.x / 32 and stands in for it.
  void take_warp_from(const std::string& variable) { warp_ = variable; }
  bool has_warp_number() const { return !warp_.empty(); }

  // An `int` or an `int64_t`.
  Code dimension(const Derived& which) const;

  const ir::Kernel& kernel() const { return kernel_; }
  const ir::Symbol& symbol(ir::SymbolId id) const { return kernel_.symbols[id]; }
  const ir::Symbol& symbol(const ir::Place& place) const { return symbol(place.symbol); }
  const Ranges& ranges() const { return ranges_; }
  Names& names() { return names_; }
  void use(Helper helper) { helpers_.portable.insert(helper); }
  void use_ptx(const std::string& definition, int least_version = 0);
  void use_warpgroups(const std::string& definition);  // PTX that only sm_90a has

 private:
  std::vector<Code> operands(const ir::Expr& expr);
  Code swizzled_tile(ir::SymbolId id, const std::vector<ir::Expr>& indices);
  Code builtin(const char* name, const ir::Expr& expr) const;
  std::optional<Code> in_warps(const ir::Expr& expr) const;
  Code integer_arithmetic(const ir::Expr& expr);
  Code exact_arithmetic(const ir::Expr& expr);
  Code float_arithmetic(const ir::Expr& expr);
  Code comparison(const ir::Expr& expr);
  Code exact_operand(const ir::Expr& expr);
  Code convert(ir::Type to, ir::Type from, const Code& operand);
  Code math(const ir::Expr& expr);
  Code bit_count(std::string_view function, ir::Type type, const Code& operand) const;
  Code forall(const ir::Expr& expr);

  const ir::Kernel& kernel_;
  Side side_;
  Helpers& helpers_;
  Names names_;
  Ranges ranges_;
  std::map<Derived, std::string> derived_;
  std::vector<std::pair<ir::TensorMap, std::string>> maps_;
  std::string warp_;
};

}  // namespace kv::cuda
