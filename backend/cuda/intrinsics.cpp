#include <fmt/core.h>

#include <map>

#include "backend/cuda/statements.hpp"

namespace kv::cuda {
namespace {

using ir::Mode;
using ir::Op;
using ir::Type;

constexpr const char* kAllLanes = "0xffffffffu";

const char* intrinsic_name(Mode mode) {
  static const std::map<Mode, const char*> names = {{Mode::AtomicAdd, "atomicAdd"},
                                                    {Mode::AtomicMin, "atomicMin"},
                                                    {Mode::AtomicMax, "atomicMax"},
                                                    {Mode::AtomicAnd, "atomicAnd"},
                                                    {Mode::AtomicOr, "atomicOr"},
                                                    {Mode::AtomicXor, "atomicXor"},
                                                    {Mode::AtomicExchange, "atomicExch"},
                                                    {Mode::AtomicCas, "atomicCAS"},
                                                    {Mode::Shuffle, "__shfl_sync"},
                                                    {Mode::ShuffleUp, "__shfl_up_sync"},
                                                    {Mode::ShuffleDown, "__shfl_down_sync"},
                                                    {Mode::ShuffleXor, "__shfl_xor_sync"},
                                                    {Mode::Ballot, "__ballot_sync"},
                                                    {Mode::Any, "__any_sync"},
                                                    {Mode::All, "__all_sync"}};
  return names.at(mode);
}

Code as_int(Type type, const Code& operand) { return type == Type::I32 ? operand : cast(Type::I32, operand); }

}  // namespace

void Statements::atomic(const ir::Stmt& stmt) {
  const Type type = symbol(stmt.sources[0]).type;
  std::vector<Code> arguments = {address(stmt.sources[0])};
  for (const ir::Expr& value : stmt.values) arguments.push_back(expr_(value));
  // CUDA's 64-bit atomics take `long long`, and only unsigned unless they compare by order.
  const bool long_long = type == Type::I64 || type == Type::U64;
  if (long_long) {
    const bool keeps_sign = type == Type::I64 && (stmt.mode == Mode::AtomicMin || stmt.mode == Mode::AtomicMax);
    const std::string cell_type = keeps_sign ? "long long" : "unsigned long long";
    arguments[0] = call("reinterpret_cast<" + cell_type + "*>", {arguments[0]});
    for (size_t i = 1; i < arguments.size(); ++i) arguments[i] = call("static_cast<" + cell_type + ">", {arguments[i]});
  }
  const Code old = call(intrinsic_name(stmt.mode), arguments);
  if (!stmt.target) return write(old);
  out_.line(cell(*stmt.target).text + " = " + (long_long ? cast(type, old) : old).text + ";");
}

void Statements::warp(const ir::Stmt& stmt) {
  const Type type = symbol(target(stmt)).type;
  const bool through_int = !ir::is_float(type) && ir::bytes(type) < 4;
  std::vector<Code> arguments = {{kAllLanes}, expr_(stmt.values[0])};
  if (stmt.values.size() == 2) {
    if (through_int) arguments[1] = cast(Type::I32, arguments[1]);
    arguments.push_back(as_int(stmt.values[1].type, expr_(stmt.values[1])));
  }
  const Code result = call(intrinsic_name(stmt.mode), arguments);
  out_.line(cell(target(stmt)).text + " = " + (through_int ? cast(type, result) : result).text + ";");
}

void Statements::warp_sync() {
  Integer factor = 1;  // of the number of threads
  for (size_t axis = 0; axis < 3; ++axis) {
    const Range& extent = expr_.ranges().block(axis);
    if (extent.low == extent.high) factor *= extent.low;
  }
  if (factor % ir::kWarpSize == 0) return out_.line("__syncwarp();");
  expr_.use(Helper::WarpMask);
  out_.line("__syncwarp(kv::warp_mask());");
}

void Statements::copy_async(const ir::Stmt& stmt) {
  expr_.use(Helper::CopyAsync);
  const ir::Place &to = target(stmt), &from = stmt.sources[0];
  if (stmt.mode == Mode::ZeroFill) return copy_with_zero_fill(to, from);
  write(call(fmt::format("ptx::copy_async<{}>", to.width * ir::bytes(symbol(to).type)), {address(to), address(from)}));
}

void Statements::copy_with_zero_fill(const ir::Place& to, const ir::Place& from) {
  Names& names = expr_.names();
  const Type type = symbol(from).type;
  const size_t last = from.indices.size() - 1;
  expr_.use(Helper::Inside);
  out_.open("");
  names.enter();
  const auto define = [&](Type its_type, const std::string& name, const Code& value) {
    Code variable = {names.fresh(name)};
    out_.line(fmt::format("const {} {} = {};", type_name(its_type), variable.text, value.text));
    return variable;
  };
  const auto extent = [&](size_t d) { return expr_.dimension({from.symbol, Derived::Kind::Extent, d}); };

  std::vector<Code> indices;
  for (const ir::Expr& index : from.indices) {
    const bool simple = index.args.empty();
    indices.push_back(simple ? expr_(index) : define(index.type, fmt::format("index{}", indices.size()), expr_(index)));
  }

  // cp.async pads only at the end. The checker has proved that no vector starts before its row and ends in it.
  Code inside = call("kv::inside", {indices[0], extent(0)});
  for (size_t d = 1; d <= last; ++d) inside = infix(Op::And, inside, call("kv::inside", {indices[d], extent(d)}));
  const Code reads = define(Type::Bool, "reads", inside);
  const ir::Expr* plain_extent = plain_dimension(symbol(from).shape[last]);
  const bool in_int = from.indices[last].type == Type::I32 && plain_extent != nullptr &&
                      (plain_extent->op == Op::Read || plain_extent->value.fits_sint_p());
  const auto typed = [&](const Code& number) { return in_int ? number : cast(Type::I64, number); };
  const Code left = infix(Op::Subtract, typed(extent(last)), typed(indices[last]));
  const Code count = as_int(in_int ? Type::I32 : Type::I64, call("min", {left, typed({std::to_string(from.width)})}));
  const Code present = infix(Op::Multiply, count, {std::to_string(ir::bytes(type))});
  // With nothing to read, the buffer's base stands in for an address that may lie anywhere.
  const Code source = choice(reads, prefix("&", expr_.buffer_cell(from.symbol, indices)), {names[from.symbol]});
  out_.line(wrapped_call(fmt::format("ptx::copy_async<{}>", to.width * ir::bytes(type)),
                         {address(to).text, source.text, choice(reads, present, {"0"}).text}, ";"));
  names.leave();
  out_.close();
}

void Statements::tile(const ir::Stmt& stmt) {
  const bool load = stmt.kind == ir::StmtKind::LoadTile;
  const ir::Place& fragment = load ? target(stmt) : stmt.sources[0];
  const ir::Place& corner = load ? stmt.sources[0] : target(stmt);
  const ir::Symbol& memory = symbol(corner);
  const size_t last = memory.shape.size() - 1;
  const Code pitch = expr_.dimension(memory.strides.empty() ? Derived{corner.symbol, Derived::Kind::Extent, last}
                                                            : Derived{corner.symbol, Derived::Kind::Stride, last - 1});
  std::vector<Code> arguments = {cell(fragment), address(corner), pitch};
  if (!load) std::swap(arguments[0], arguments[1]);
  if (symbol(fragment).fragment.value().role == ir::Fragment::Role::Accumulator) {
    arguments.push_back({stmt.mode == Mode::RowMajor ? "wmma::mem_row_major" : "wmma::mem_col_major"});
  }
  write(call(load ? "wmma::load_matrix_sync" : "wmma::store_matrix_sync", arguments));
}

void Statements::load_matrix(const ir::Stmt& stmt) {
  expr_.use(Helper::LoadMatrix);
  const ir::Place& to = target(stmt);
  const int matrices = to.width * ir::bytes(symbol(to).type) / 4;
  write(call(fmt::format("ptx::ldmatrix<{}, {}>", matrices, stmt.mode == Mode::Transposed),
             {first_element(to), address(stmt.sources[0])}));
}

void Statements::mma(const ir::Stmt& stmt) {
  const ir::Place &sum = target(stmt), &a = stmt.sources[0], &b = stmt.sources[1];
  if (symbol(sum).fragment) return write(call("wmma::mma_sync", {cell(sum), cell(a), cell(b), cell(sum)}));
  const Type input = symbol(a).type;
  const Helper for_f16 = symbol(sum).type == Type::F16 ? Helper::MmaF16InF16 : Helper::MmaF16;
  expr_.use(input == Type::F16 ? for_f16 : input == Type::BF16 ? Helper::MmaBF16 : Helper::MmaI8);
  write(call("ptx::mma", {first_element(sum), first_element(a), first_element(b)}));
}

}  // namespace kv::cuda
