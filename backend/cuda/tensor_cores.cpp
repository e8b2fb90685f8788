// wmma, ldmatrix and mma.sync.
#include <fmt/core.h>

#include "backend/cuda/instructions.hpp"

namespace kv::cuda {
namespace {

using ir::Mode;
using ir::Type;

constexpr int kMmaVersion = 80, kByteFloatMmaVersion = 89;

constexpr const char* kLoadMatrixText = R"(
template <int Matrices, bool Transposed>
__device__ __forceinline__ void ldmatrix(void* local, const void* row) {
  const uint32_t from = uint32_t(__cvta_generic_to_shared(row));
  uint32_t r[4];
  if (Matrices == 1 && !Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(r[0]) : "r"(from) : "memory");
  } else if (Matrices == 1) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];" : "=r"(r[0]) : "r"(from) : "memory");
  } else if (Matrices == 2 && !Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(r[0]), "=r"(r[1]) : "r"(from) : "memory");
  } else if (Matrices == 2) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(r[0]), "=r"(r[1]) : "r"(from) : "memory");
  } else if (!Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(from) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(from) : "memory");
  }
  memcpy(local, r, 4 * Matrices);
}
)";

// The accumulator is four registers of type `reg`, or for f16 two that hold pairs.
std::string mma_text(const std::string& accumulator, const std::string& a, const std::string& b,
                     const std::string& instruction, std::string_view reg) {
  const bool pairs = reg == "uint32_t";
  const char constraint = reg == "float" ? 'f' : 'r';
  return fmt::format(
      R"(
__device__ __forceinline__ void mma({0}* d, const {1}* a, const {7}* b) {{
  uint32_t x[4], y[2];
  {3} z[{4}];
  memcpy(x, a, sizeof(x));
  memcpy(y, b, sizeof(y));
  memcpy(z, d, sizeof(z));
  asm volatile("mma.sync.aligned.{2} "
               "{5};"
               : {6}
               : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
  memcpy(static_cast<void*>(d), z, sizeof(z));
}}
)",
      accumulator, a, instruction, reg, pairs ? 2 : 4,
      pairs ? "{%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1}"
            : "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}",
      pairs ? R"("+r"(z[0]), "+r"(z[1]))"
            : fmt::format(R"("+{0}"(z[0]), "+{0}"(z[1]), "+{0}"(z[2]), "+{0}"(z[3]))", constraint),
      b);
}

std::string mma_text(Type a, Type b, Type sum) {
  const std::string instruction = fmt::format("m16n8k{0}.row.col.{1}.{2}.{3}.{1}", 32 / ir::bytes(a), sum_name(sum),
                                              factor_name(a), factor_name(b));
  return mma_text(type_name(sum), type_name(a), type_name(b), instruction,
                  sum == Type::F16 ? "uint32_t" : type_name(sum));
}

void write_tile(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  const bool load = stmt.kind == ir::StmtKind::LoadTile;
  const ir::Place& fragment = load ? stmt.target.value() : stmt.sources[0];
  const ir::Place& corner = load ? stmt.sources[0] : stmt.target.value();
  const ir::Symbol& memory = expr.symbol(corner);
  const size_t last = memory.shape.size() - 1;
  const Code pitch =
      last == 0 ? expr(stmt.values[0])
                : expr.dimension(memory.strides.empty() ? Derived{corner.symbol, Derived::Kind::Extent, last}
                                                        : Derived{corner.symbol, Derived::Kind::Stride, last - 1});
  std::vector<Code> arguments = {expr.cell(fragment), expr.address(corner), pitch};
  if (!load) std::swap(arguments[0], arguments[1]);
  if (expr.symbol(fragment).fragment.value().role == ir::Fragment::Role::Accumulator) {
    arguments.push_back({stmt.mode == Mode::RowMajor ? "wmma::mem_row_major" : "wmma::mem_col_major"});
  }
  out.statement(call(load ? "wmma::load_matrix_sync" : "wmma::store_matrix_sync", arguments));
}

void write_load_matrix(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  expr.use_ptx(kLoadMatrixText);
  const ir::Place& to = stmt.target.value();
  const int matrices = to.width * ir::bytes(expr.symbol(to).type) / 4;
  out.statement(call(fmt::format("ptx::ldmatrix<{}, {}>", matrices, stmt.mode == Mode::Transposed),
                     {prefix("&", expr.first_element(to)), expr.address(stmt.sources[0])}));
}

void write_mma(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  const ir::Place &sum = stmt.target.value(), &a = stmt.sources[0], &b = stmt.sources[1];
  if (expr.symbol(sum).fragment)
    return out.statement(call("wmma::mma_sync", {expr.cell(sum), expr.cell(a), expr.cell(b), expr.cell(sum)}));
  expr.use_ptx(mma_text(expr.symbol(a).type, expr.symbol(b).type, expr.symbol(sum).type),
               ir::is_byte_float(expr.symbol(a).type) ? kByteFloatMmaVersion : kMmaVersion);
  const auto start = [&](const ir::Place& place) { return prefix("&", expr.first_element(place)); };
  out.statement(call("ptx::mma", {start(sum), start(a), start(b)}));
}

}  // namespace

std::string factor_name(Type type) {
  return type == Type::F32 ? "tf32" : type == Type::I8 ? "s8" : std::string(ir::name(type));
}

std::string sum_name(Type type) { return type == Type::I32 ? "s32" : std::string(ir::name(type)); }

void write_tensor_core(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  if (stmt.kind == ir::StmtKind::LoadMatrix) return write_load_matrix(expr, out, stmt);
  if (stmt.kind == ir::StmtKind::Mma) return write_mma(expr, out, stmt);
  write_tile(expr, out, stmt);
}

}  // namespace kv::cuda
