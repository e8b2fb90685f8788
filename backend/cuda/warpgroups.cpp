// wgmma with its fence and groups, and setmaxnreg.
#include <fmt/core.h>

#include "backend/cuda/descriptors.hpp"
#include "backend/cuda/instructions.hpp"
#include "checker/ir/asynchronous.hpp"

namespace kv::cuda {
namespace {

using ir::StmtKind;
using ir::Type;

constexpr const char* kProductGroupsText = R"(
__device__ __forceinline__ void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
__device__ __forceinline__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}
)";

constexpr const char* kHoldText = R"(
// No instruction. The compiler must take the array to change here, so none of its accesses moves across.
__device__ __forceinline__ void hold_word(float& word) { asm volatile("" : "+f"(word)::"memory"); }
__device__ __forceinline__ void hold_word(uint32_t& word) { asm volatile("" : "+r"(word)::"memory"); }
template <typename Word, typename Array>
__device__ __forceinline__ void hold(Array& array) {
#pragma unroll
  for (int at = 0; at + 4 <= int(sizeof(Array)); at += 4) {
    Word word;
    memcpy(&word, reinterpret_cast<char*>(&array) + at, 4);
    hold_word(word);
    memcpy(reinterpret_cast<char*>(&array) + at, &word, 4);
  }
}
)";

constexpr const char* kSharedAddressText = R"(
__device__ __forceinline__ uint32_t shared_address(const void* cell) {
  return uint32_t(__cvta_generic_to_shared(cell));
}
)";

constexpr const char* kSetRegistersText = R"(
template <int Count>
__device__ __forceinline__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count>
__device__ __forceinline__ void give_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
)";

constexpr const char* kWgmmaText = R"(
__device__ __forceinline__ void wgmma({form},
                                      void* sums, {a_parameter} a, uint64_t b, bool adds) {{
  {word} d[{words}];
  memcpy(d, sums, sizeof(d));{a_copy}
  asm volatile("{{\n"
               ".reg .pred adds;\n"
               "setp.ne.b32 adds, %{adds}, 0;\n"
               "wgmma.mma_async.sync.aligned.{shape} {{"
               "{d_list}}}, "
               "{a_list}, %{b}, adds{tail};\n"
               "}}"
               : {outputs}
               : {a_inputs}, "l"(b), "r"(int(adds)) : "memory");
  memcpy(sums, d, sizeof(d));
}}
)";

const char* word_of(Type type) { return type == Type::F32 ? "float" : "uint32_t"; }

bool is_transposed(const ir::Place& operand) { return operand.box && operand.box->transposed; }

// A type that tells the overloads of ptx::wgmma apart.
std::string product_form(const Expressions& expr, const ir::Stmt& stmt) {
  const ir::Place &a = stmt.sources[0], &b = stmt.sources[1];
  return fmt::format("kv::Product<{}, {}, {}, {}, {}, {}>", ir::product_of(expr.kernel(), stmt).n,
                     type_name(expr.symbol(stmt.target.value()).type), type_name(expr.symbol(a).type),
                     type_name(expr.symbol(b).type), is_transposed(a), is_transposed(b));
}

std::string wgmma_text(const Expressions& expr, const ir::Stmt& stmt) {
  const ir::Place &sums = stmt.target.value(), &a = stmt.sources[0], &b = stmt.sources[1];
  const Type sum = expr.symbol(sums).type, factor = expr.symbol(a).type;
  const size_t words = sums.width * ir::bytes(sum) / 4, a_words = a.box ? 1 : 4;
  // Floats have a sign for each factor, and those of 2 bytes an order for each operand in a slot.
  std::string tail = ir::is_float(factor) ? ", 1, 1" : "";
  for (const ir::Place* operand : {&a, &b}) {
    if (ir::bytes(factor) == 2 && operand->box) tail += is_transposed(*operand) ? ", 1" : ", 0";
  }
  const std::string a_list = operand_list("%", "", words, a_words);
  return fmt::format(
      kWgmmaText, fmt::arg("form", product_form(expr, stmt)),
      fmt::arg("a_parameter", a.box ? "uint64_t" : "const void*"), fmt::arg("word", word_of(sum)),
      fmt::arg("words", words), fmt::arg("a_copy", a.box ? "" : "\n  uint32_t x[4];\n  memcpy(x, a, sizeof(x));"),
      fmt::arg("shape", fmt::format("m64n{}k{}.{}.{}.{}", 2 * sums.width, ir::kProductBytes / ir::bytes(factor),
                                    sum_name(sum), factor_name(factor), factor_name(expr.symbol(b).type))),
      fmt::arg("d_list", operand_list("%", "", 0, words, "\"\n               \"")),
      fmt::arg("a_list", a.box ? a_list : "{" + a_list + "}"), fmt::arg("b", words + a_words),
      fmt::arg("adds", words + a_words + 1), fmt::arg("tail", tail),
      fmt::arg("outputs",
               operand_list(sum == Type::F32 ? "\"+f\"(d[" : "\"+r\"(d[", "])", 0, words, "\n                 ")),
      fmt::arg("a_inputs", a.box ? "\"l\"(a)" : operand_list("\"r\"(x[", "])", 0, a_words)));
}

// One instruction for each 32 bytes of k.
void write_product(Expressions& expr, Writer& out, const ir::Stmt& stmt) {
  const ir::Place &a = stmt.sources[0], &b = stmt.sources[1];
  const int64_t slices = ir::product_of(expr.kernel(), stmt).k * ir::bytes(expr.symbol(b).type) / ir::kProductBytes;
  expr.use(Helper::Product);
  expr.use_ptx(kSharedAddressText);
  expr.use_warpgroups(wgmma_text(expr, stmt));
  Operands operands(expr, out, slices > 1);
  const auto start = [&](const ir::Place& place, const char* name) {
    if (place.box) return operands.once(name, call("ptx::shared_address", {expr.tile_address(place)}));
    return operands.once(name, prefix("&", expr.first_element(place)));
  };
  const Code sums = start(stmt.target.value(), "sums"), a_start = start(a, "a"), b_start = start(b, "b");
  const auto part = [&](const ir::Place& place, const Code& first, int64_t slice) {
    if (!place.box) return slice == 0 ? first : infix(ir::Op::Add, first, {std::to_string(slice * a.width / slices)});
    const Descriptor layout = descriptor_of(expr.symbol(place), *place.box, slice);
    return call(fmt::format("kv::descriptor<{}, {}, {}>", layout.swizzle, layout.leading, layout.stride),
                {first, {std::to_string(layout.start)}});
  };
  for (int64_t slice = 0; slice < slices; ++slice) {
    out.line(wrapped_call("ptx::wgmma",
                          {product_form(expr, stmt) + "()", sums.text, part(a, a_start, slice).text,
                           part(b, b_start, slice).text, slice == 0 ? expr(stmt.values[0]).text : "true"},
                          ";"));
  }
}

void hold_arrays(Expressions& expr, Writer& out, const std::vector<ir::SymbolId>& arrays) {
  for (const ir::SymbolId id : arrays) {
    expr.use_ptx(kHoldText);
    out.line(fmt::format("ptx::hold<{}>({});", word_of(expr.symbol(id).type), expr.names()[id]));
  }
}

}  // namespace

void write_warpgroup(Expressions& expr, Writer& out, const ir::Stmt& stmt, const std::vector<ir::SymbolId>& arrays) {
  if (stmt.kind == StmtKind::Wgmma) return write_product(expr, out, stmt);
  if (stmt.kind == StmtKind::SetRegisters) {
    // The proof shows that a warpgroup runs at most one of these, so it still has the count of the launch.
    expr.use_warpgroups(kSetRegistersText);
    return out.line(
        fmt::format("ptx::{}_registers<{}>();", stmt.count > expr.kernel().registers ? "take" : "give", stmt.count));
  }
  expr.use_warpgroups(kProductGroupsText);
  if (stmt.kind == StmtKind::Commit) return out.line("ptx::wgmma_commit();");
  if (stmt.kind == StmtKind::WgmmaFence) {
    hold_arrays(expr, out, arrays);
    return out.line("ptx::wgmma_fence();");
  }
  out.line(fmt::format("ptx::wgmma_wait<{}>();", stmt.count));
  hold_arrays(expr, out, arrays);
}

}  // namespace kv::cuda
