// Moves and conversions. The prover knows that one conversion gives one result, so every rounding here is exact.
#include "importer/ptx/operation.hpp"
#include "importer/ptx/rounding.hpp"
#include "importer/support/llvm_ir.hpp"

namespace kv::importer::ptx {
namespace {

void move_or_pack(Operation& op) {
  Builder& b = op.b;
  llvm::Type* type = op.take_type().whole();
  const size_t targets = op.length(0), sources = op.length(1), parts = std::max(targets, sources);
  const unsigned width = type->getPrimitiveSizeInBits().getFixedValue();
  op.need(std::min(targets, sources) == 1 && (parts == 1 || ((parts == 2 || parts == 4) && width / parts >= 8)));
  llvm::Type* part = parts == 1 ? type : b.getIntNTy(width / parts);
  Value* whole = b.pack(op.in_list(1, sources == 1 ? type : part, sources));
  op.out_list(targets == 1 ? Values{whole} : b.unpack(whole, part));
}

Value* round_to_integral(Builder& b, Value* value, llvm::StringRef mode) {
  if (mode == "rni") return b.math("rint", {value});
  return b.math(mode == "rzi" ? "trunc" : (mode == "rmi" ? "floor" : "ceil"), {value});
}

Value* integer_of_float(Builder& b, Value* value, const Type& to, llvm::StringRef mode) {
  Value* whole = mode == "rzi" ? value : round_to_integral(b, value, mode);
  Value* result = b.integer_of(whole, to.scalar, to.is_signed);
  if (width_of(value) < 64 && to.scalar_width() < 64) return result;
  return b.choose(b.CreateFCmpUNO(value, value), b.getInt(llvm::APInt::getSignMask(to.scalar_width())), result);
}

Value* integer_of_integer(Builder& b, Value* value, const Type& from, const Type& to, bool saturates) {
  if (saturates) {
    if (from.is_signed && !to.is_signed) value = b.extreme(true, value, number(value, 0));
    const unsigned size = to.scalar_width() - (to.is_signed ? 1 : 0);
    if (size < from.scalar_width() - (from.is_signed ? 1 : 0)) {
      value = b.extreme(false, value, b.getInt(llvm::APInt::getLowBitsSet(width_of(value), size)), from.is_signed);
      if (from.is_signed && to.is_signed) value = b.extreme(true, value, number(value, -(int64_t{1} << size)));
    }
  }
  return b.as(value, to.scalar, from.is_signed);
}

Value* float_of_number(Builder& b, Value* value, const Type& from, llvm::Type* to, llvm::StringRef mode) {
  if (mode.ends_with("i")) value = round_to_integral(b, value, mode);
  if (mode == "rz" || mode == "rm" || mode == "rp")
    return round_directed(b, exactly(b, value, from.is_signed), to, mode);
  if (!from.is_float()) return from.is_signed ? b.CreateSIToFP(value, to) : b.CreateUIToFP(value, to);
  if (from.scalar != to && width_of(value) == to->getPrimitiveSizeInBits())
    value = b.CreateFPExt(value, b.getFloatTy());
  return b.CreateFPCast(value, to);
}

// The operands of a conversion to a pair, low lane first.
Values pair_to_convert(Operation& op, const Type& from) {
  if (from.lanes == 2) return op.b.unpack(op.in(1, from.whole()), from.scalar);
  return {op.in(2, from.scalar), op.in(1, from.scalar)};
}

void convert_fp8(Operation& op, bool is_e4m3, bool is_result) {
  Builder& b = op.b;
  const Type other = op.take_float_type();
  const bool is_relu = op.take("relu");
  op.need(op.take("rn") && (is_result ? op.take("satfinite") : other.lanes == 2 && other.scalar->isHalfTy()));
  Values lanes = is_result ? pair_to_convert(op, other) : b.unpack(op.in(1, b.getInt16Ty()), b.getInt8Ty());
  for (Value*& lane : lanes) {
    if (!is_result) lane = half_of_fp8(b, lane, is_e4m3);
    if (is_relu) lane = rectify(b, lane);
    if (is_result) lane = to_fp8(b, lane, is_e4m3);
  }
  op.out(b.pack(lanes));
}

void convert_to_tf32(Operation& op) {
  constexpr uint32_t kKept = ~0x1fffU;
  Builder& b = op.b;
  const std::string mode = op.take({"rna", "rn", "rz"});
  op.need(op.take("f32") && !mode.empty());
  Value* value = op.in(1, b.getFloatTy());
  Value* bits = b.bits(value);
  if (mode == "rna") bits = b.CreateAdd(bits, b.getInt32(0x1000));
  if (mode == "rn") bits = b.CreateAdd(bits, b.CreateAdd(b.CreateAnd(b.CreateLShr(bits, 13), 1), b.getInt32(0xfff)));
  Value* result = b.as(b.CreateAnd(bits, kKept), b.getFloatTy());
  if (op.take("satfinite")) result = b.as(b.CreateAnd(b.bits(keep_finite(b, result)), kKept), b.getFloatTy());
  if (op.take("relu")) result = rectify(b, result);
  op.out(b.choose(b.CreateFCmpUNO(value, value), canonical_nan(value), result));
}

// The formats of 4 and 6 bits and the scale factors, whose values are not modelled.
void convert_opaquely(Operation& op, unsigned width) {
  op.take({"rn", "rz", "rp"});
  for (const char* modifier : {"satfinite", "relu"}) op.take(modifier);
  const bool is_result = op.is_last_type_float();
  op.take_float_type();
  op.out(op.unknown_result(op.b.getIntNTy(is_result ? width : 32)));
}

void convert(Operation& op) {
  Builder& b = op.b;
  if (op.take("tf32")) return convert_to_tf32(op);
  if (const std::string small = op.take({"e4m3x2", "e5m2x2"}); !small.empty())
    return convert_fp8(op, small == "e4m3x2", op.is_last_type_float());
  if (const std::string tiny = op.take({"e2m1x2", "e2m3x2", "e3m2x2", "ue8m0x2"}); !tiny.empty())
    return convert_opaquely(op, tiny == "e2m1x2" ? 8 : 16);

  const Type to = op.take_type(), from = op.take_type();
  const std::string mode = op.take({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"});
  const bool is_integral = mode.ends_with('i'), flushes = op.take("ftz"), saturates = op.take("sat");
  const bool is_relu = to.is_float() && op.take("relu"), stays_finite = to.is_float() && op.take("satfinite");
  op.need(from.lanes == 1 && (from.is_float() ? to.is_float() || is_integral : !is_integral));
  Values lanes = to.lanes == 2 ? pair_to_convert(op, from) : Values{op.in(1, from.scalar)};
  for (Value*& lane : lanes) {
    if (flushes && from.scalar->isFloatTy()) lane = flush_subnormal(b, lane);
    if (!to.is_float()) {
      lane = from.is_float() ? integer_of_float(b, lane, to, mode) : integer_of_integer(b, lane, from, to, saturates);
      continue;
    }
    lane = float_of_number(b, lane, from, to.scalar, mode);
    if (flushes && to.scalar->isFloatTy()) lane = flush_subnormal(b, lane);
    if (saturates) lane = saturate(b, lane);
    if (is_relu) lane = rectify(b, lane);
    if (stays_finite) lane = keep_finite(b, lane);
  }
  op.out(b.pack(lanes), to.is_signed);
}

// An address keeps its object in every space. One in global memory is the same in both forms.
void convert_address(Operation& op) {
  Builder& b = op.b;
  const bool is_from_generic = op.take("to");
  const std::string space = op.take({"global", "shared", "shared::cta", "shared::cluster", "const", "local"});
  op.need(!space.empty());
  llvm::Type* type = op.take_integer_type().scalar;
  if (space == "global") {
    demand_space(b, op.pointer(1), kGlobalSpace);
    return op.out(op.in(1, type));
  }
  llvm::Type *generic = b.getPtrTy(), *own = b.getPtrTy(space == "const"   ? kConstantSpace
                                                        : space == "local" ? kLocalSpace
                                                                           : kSharedSpace);
  Value* given = b.as(op.in(1, type), is_from_generic ? generic : own);
  op.out(b.as(b.as(given, is_from_generic ? own : generic), type));
}

// A hint for the caches, which only memory instructions take.
void create_policy(Operation& op) {
  op.need(!op.take({"fractional", "range", "cvt"}).empty() && op.take("b64"));
  op.take("global");
  while (!op.take_prefixed("L2").empty()) {
  }
  op.out(op.unknown_result(op.b.getInt64Ty()));
}

// Texels are unknown values: no kernel may write what it reads through a texture.
void read_texture(Operation& op) {
  op.take({"base", "level", "grad"});
  if (op.opcode == "tld4") op.take({"r", "g", "b", "a"});
  op.take({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube", "2dms", "a2dms"});
  op.take({"v2", "v4"});
  llvm::Type* type = op.take_type().whole();
  op.take_type();
  Values texel(op.length(0));
  for (Value*& channel : texel) channel = op.unknown_result(type);
  op.out_list(texel);
  if (op.has_second()) op.out_second(op.b.arbitrary(op.b.getInt1Ty()));
}

}  // namespace

const Table& moving_instructions() {
  static const Table table = {
      {"mov", move_or_pack},           {"cvt", convert},      {"cvta", convert_address}, {"mapa", map_to_rank},
      {"createpolicy", create_policy}, {"tex", read_texture}, {"tld4", read_texture}};
  return table;
}

}  // namespace kv::importer::ptx
