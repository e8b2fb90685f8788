// Float arithmetic. The approximate forms stand as the accurate operation, which is never folded: the prover takes each
// result of float arithmetic for an unknown value of its own, so no proof can tell them apart.
#include "importer/ptx/operation.hpp"
#include "importer/ptx/rounding.hpp"

namespace kv::importer::ptx {
namespace {

Value* nearest_result(Builder& b, llvm::StringRef opcode, const Values& x, bool is_exact = true) {
  const auto apply = [&](llvm::Instruction::BinaryOps kind, Value* left, Value* right) {
    return is_exact ? b.CreateBinOp(kind, left, right) : b.approximate(kind, left, right);
  };
  if (opcode == "add") return apply(llvm::Instruction::FAdd, x[0], x[1]);
  if (opcode == "sub") return apply(llvm::Instruction::FSub, x[0], x[1]);
  if (opcode == "mul") return apply(llvm::Instruction::FMul, x[0], x[1]);
  if (opcode == "div") return apply(llvm::Instruction::FDiv, x[0], x[1]);
  if (opcode == "rcp") return apply(llvm::Instruction::FDiv, real(x[0], 1), x[0]);
  return b.math(opcode == "sqrt" ? "sqrt" : "fma", x);
}

// A double holds a product of floats, and never rounds a quotient or root of floats to a float.
Value* directed_result(Builder& b, llvm::StringRef opcode, Values x, llvm::StringRef mode) {
  llvm::Type* type = x[0]->getType();
  if (!type->isFloatTy()) return b.arbitrary(type);
  for (Value*& operand : x) operand = b.CreateFPExt(operand, b.getDoubleTy());
  if (opcode == "sub") x[1] = b.CreateFNeg(x[1]);
  if (x.size() == 3) x = {b.CreateFMul(x[0], x[1]), x[2]};
  if (llvm::is_contained({"mul", "div", "rcp", "sqrt"}, opcode))
    return round_directed(b, exactly(b, nearest_result(b, opcode, x)), type, mode);
  if (mode != "rm") return round_directed(b, exact_sum(b, x[0], x[1]), type, mode);
  // Mirrored, so that terms which cancel give -0.
  return b.CreateFNeg(round_directed(b, exact_sum(b, b.CreateFNeg(x[0]), b.CreateFNeg(x[1])), type, "rp"));
}

Values flushed(Builder& b, Values x, bool flushes) {
  for (Value*& operand : x) operand = flushes ? flush_subnormal(b, operand) : operand;
  return x;
}

template <size_t kArity>
void rounded_arithmetic(Operation& op) {
  const std::string mode = op.take({"rn", "rz", "rm", "rp", "approx", "full"});
  const bool is_directed = mode == "rz" || mode == "rm" || mode == "rp";
  const std::string limit = op.take({"sat", "relu"});
  const bool flushes = op.take("ftz");
  // A product with no rounding mode may be fused into a sum.
  const bool is_exact = !flushes && (mode == "rn" || (mode.empty() && op.opcode != "mul"));
  op.map(op.take_float_type(), kArity, [&](const Values& x) {
    Value* result = is_directed ? directed_result(op.b, op.opcode, flushed(op.b, x, flushes), mode)
                                : nearest_result(op.b, op.opcode, x, is_exact);
    if (is_directed && flushes) result = flush_subnormal(op.b, result);
    if (limit.empty()) return result;
    return limit == "sat" ? saturate(op.b, result) : rectify(op.b, result);
  });
}

void approximate_function(Operation& op) {
  const std::string function = op.opcode == "ex2" ? "exp2" : (op.opcode == "lg2" ? "log2" : op.opcode);
  op.need(op.take("approx"));
  op.take("ftz");
  op.map(op.take_float_type(), 1, [&](const Values& x) { return op.b.math(function, x); });
}

void change_sign(Operation& op) {
  const bool flushes = op.take("ftz");
  op.map(op.take_float_type(), 1, [&](const Values& x) {
    Value* operand = flushed(op.b, x, flushes)[0];
    return op.opcode == "abs" ? op.b.absolute(operand) : op.b.CreateFNeg(operand);
  });
}

void extreme_float(Operation& op) {
  Builder& b = op.b;
  const bool keeps_nan = op.take("NaN"), of_sizes = op.take("abs"), mixes_signs = op.take("xorsign");
  const bool flushes = op.take("ftz");
  op.map(op.take_float_type(), op.count() == 4 ? 3 : 2, [&](const Values& given) {
    const Values x = flushed(b, given, flushes);
    const auto size = [&](Value* value) { return of_sizes ? b.absolute(value) : value; };
    Value* result = size(x[0]);
    for (Value* next : llvm::drop_begin(x)) {
      Value* best = b.extreme(op.opcode == "max", result, size(next));
      result = keeps_nan ? b.choose(b.CreateFCmpUNO(result, next), canonical_nan(next), best) : best;
    }
    if (!mixes_signs) return result;
    return b.choose(b.CreateXor(b.is_negative(x[0]), b.is_negative(x[1])), b.CreateFNeg(result), result);
  });
}

void copy_sign(Operation& op) {
  op.map(op.take_float_type(), 2, [&](const Values& x) { return op.b.math("copysign", {x[1], x[0]}); });
}

void test_class(Operation& op) {
  Builder& b = op.b;
  Value* value = op.in(1, op.take_float_type().scalar);
  const auto is_subnormal = [&] { return b.CreateFCmpONE(flush_subnormal(b, value), value); };
  if (op.take("finite")) return op.out(b.math("isfinite", {value}));
  if (op.take("infinite")) return op.out(b.math("isinf", {value}));
  if (op.take("number")) return op.out(b.CreateNot(b.math("isnan", {value})));
  if (op.take("notanumber")) return op.out(b.math("isnan", {value}));
  if (op.take("subnormal")) return op.out(is_subnormal());
  op.need(op.take("normal"));  // which zero is
  op.out(b.CreateAnd(b.math("isfinite", {value}), b.CreateNot(is_subnormal())));
}

}  // namespace

const Table& float_instructions() {
  static const Table table = [] {
    Table all = {{"copysign", copy_sign}, {"testp", test_class}};
    all["rcp"] = all["sqrt"] = rounded_arithmetic<1>;
    all["add"] = all["sub"] = all["mul"] = all["div"] = rounded_arithmetic<2>;
    all["fma"] = all["mad"] = rounded_arithmetic<3>;
    for (const char* name : {"rsqrt", "sin", "cos", "lg2", "ex2", "tanh"}) all[name] = approximate_function;
    all["abs"] = all["neg"] = change_sign;
    all["min"] = all["max"] = extreme_float;
    return all;
  }();
  return table;
}

}  // namespace kv::importer::ptx
