#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cases.hpp"
#include "checker/ir/asynchronous.hpp"
#include "checker/ir/query.hpp"

namespace kv::test {
namespace {

// C = A x B, where A may be stored as k x m and B as n x k.
std::function<void(Model&)> stored_product(bool a_turned, bool b_turned) {
  return [=](Model& m) {
    Tensor &a = m["A"], &b = m["B"], &c = m["C"];
    for (int e = 0; e < std::ssize(c.cells); ++e) {
      const int i = e / c.columns(), j = e % c.columns();
      for (int k = 0; k < (a_turned ? a.rows() : a.columns()); ++k)
        c(e) += (a_turned ? a(k, i) : a(i, k)) * (b_turned ? b(j, k) : b(k, j));
    }
  };
}

// From -3 to 3, so that every type holds them and their sums exactly, and with no short period.
double small_number(int e) { return static_cast<int>(static_cast<uint32_t>(e + 1) * 2654435761U >> 13) % 7 - 3; }

std::function<void(Model&)> attention_of(int depth, bool is_causal) {
  return [=](Model& m) {
    const int length = m.size("S");
    m.arguments["scale"] = 1 / std::sqrt(depth);
    for (int row = 0; row < m.size("H") * length; ++row)
      attend(m, row / length * length * depth, row % length, is_causal ? row % length + 1 : length, depth);
  };
}

void reversed_sums(Model& m) {
  for (int e = 0; e < std::ssize(m["X"].cells); ++e) m["Y"](e / 128 / m.size("T"), 127 - e % 128) += m["X"](e);
}

void sums_of_clusters(Model& m) {
  for (int e = 0; e < std::ssize(m["Y"].cells); ++e) {
    m["Y"](e) = e / 64 % 4;
    for (int rank = 0; rank < 4; ++rank) m["Y"](e) += m["X"](e / 256 * 4 + rank, e % 64);
  }
}

void shifted_cells(Model& m) {
  const int rows = m.size("R"), columns = m.size("C");
  for (int e = 0; e < std::ssize(m["Y"].cells); ++e) {
    const int r = e / columns % rows, c = e % columns;
    m["Y"](e) = (r < 3 || c < 16 ? 0 : m["X"](e - 3 * columns - 16)) + r + c;
  }
}

void plain_copy(Model& m) { m["Y"].cells = m["X"].cells; }

// The kernel `from_slots` as imported CUDA has it: each slot has one dimension, each copy takes one panel, and each
// product 32 bytes of k with a descriptor of its own.
class Flattener {
 public:
  explicit Flattener(ir::Kernel& kernel) : kernel_(kernel) {
    flatten(kernel.body);
    for (ir::Symbol& slot : kernel.symbols) {
      if (slot.swizzle == 0) continue;
      slot.shape = {{.type = ir::Type::Exact, .value = ir::element_count(slot)}};
      slot.swizzle = 0;
    }
  }

 private:
  static ir::Expr number(int64_t value) { return {.value = value}; }

  // Of the cell so many rows and columns from a constant corner, which no swizzle moves.
  ir::Expr flat_index(const ir::Place& corner, int64_t rows, int64_t columns) const {
    const ir::Symbol& slot = kernel_.symbols[corner.symbol];
    int64_t cell = 0;
    for (size_t d = 0; d < slot.shape.size(); ++d)
      cell = cell * slot.shape[d].value.get_si() + corner.indices[d].value.get_si();
    return number(ir::swizzled_offset(slot, cell + rows * slot.shape.back().value.get_si() + columns) /
                  ir::bytes(slot.type));
  }

  void split_copy(const ir::Stmt& copy, std::vector<ir::Stmt>& parts) const {
    const ir::TensorMap map = ir::tensor_map(kernel_, copy);
    for (int64_t column = 0; column < copy.sources[0].box.value().extents[1]; column += map.box[1]) {
      ir::Stmt& part = parts.emplace_back(copy);
      part.target = {copy.target.value().symbol,
                     {flat_index(copy.target.value(), 0, column)},
                     1,
                     copy.span,
                     ir::Box{.extents = {map.box[0] * map.box[1]}, .swizzle = map.swizzle}};
      part.sources[0].indices[1] = number(column);
      part.sources[0].box = {map.box};
    }
  }

  void split_product(const ir::Stmt& product, std::vector<ir::Stmt>& parts) const {
    const int64_t step = ir::kProductBytes / ir::bytes(kernel_.symbols[product.sources[0].symbol].type);
    for (int64_t k = 0; k < ir::product_of(kernel_, product).k; k += step) {
      ir::Stmt& part = parts.emplace_back(product);
      if (k > 0) part.values[0].value = 1;
      for (ir::Place& operand : part.sources) {
        const ir::Symbol& slot = kernel_.symbols[operand.symbol];
        const bool turned = operand.box.value().transposed;
        operand.indices = {flat_index(operand, turned ? k : 0, turned ? 0 : k)};
        operand.box = {{},
                       turned,
                       slot.swizzle,
                       slot.shape.end()[-2].value.get_si() * slot.swizzle,
                       ir::kSwizzleRows * slot.swizzle};
      }
    }
  }

  void flatten(std::vector<ir::Stmt>& body) const {
    std::vector<ir::Stmt> parts;
    for (ir::Stmt& stmt : body) {
      flatten(stmt.body);
      if (stmt.kind == ir::StmtKind::BulkCopy) {
        split_copy(stmt, parts);
      } else if (stmt.kind == ir::StmtKind::Wgmma) {
        split_product(stmt, parts);
      } else {
        parts.push_back(stmt);
      }
    }
    body = parts;
  }

  ir::Kernel& kernel_;
};

// The same bytes, read as matrices of 8 x 16 bytes.
void drop_swizzles(std::vector<ir::Stmt>& body) {
  for (ir::Stmt& stmt : body) {
    drop_swizzles(stmt.body);
    if (stmt.kind != ir::StmtKind::Wgmma) continue;
    for (ir::Place& operand : stmt.sources) operand.box = {{}, operand.box.value().transposed, 0, 128, 256};
  }
}

void add_products(std::vector<Case>& cases) {
  const auto add = [&](const char* kernel, const std::string& settings) {
    const bool a_turned = settings.find("AT=true") != std::string::npos;
    cases.push_back({"tests/cuda/pipelines/products.kv",
                     {""},
                     stored_product(a_turned, settings.find("BT=false") == std::string::npos),
                     {{"A", small_number}, {"B", [](int e) { return small_number(e + 5000); }}},
                     kernel,
                     settings});
  };
  for (const int width : {32, 64, 128}) {
    for (const char* orders : {"", "AT=true BT=false"}) {
      add("from_slots", fmt::format("W={} N=128 K=128 {}", width, orders));
      add("from_slots", fmt::format("W={0} N={0} PAD=0 {1}", width, orders));
      cases.back().rewrite = [](ir::Kernel& kernel) { Flattener{kernel}; };
    }
  }
  for (const char* orders : {"W=32 K=16 PAD=0", "W=128 K=16 PAD=0 AT=true BT=false"}) {
    add("from_slots", orders);
    cases.back().reference = {};
    cases.back().rewrite = [](ir::Kernel& kernel) {
      Flattener{kernel};
      drop_swizzles(kernel.body);
    };
  }
  for (const char* settings :
       {"T=bf16 AT=true N=8", "S=f16 BT=false N=256", "T=f32 TF32=true BYTES=4 N=24", "T=e4m3 U=e5m2 BYTES=1 K=128",
        "T=e5m2 U=e4m3 S=f16 BYTES=1 W=32", "T=i8 S=i32 BYTES=1 W=64 N=48"})
    add("from_slots", settings);
  add("from_slots", "T=i8 U=u8 S=i32 BYTES=1 W=64");
  cases.back().contents["B"] = [](int e) { return small_number(e) + 200; };
  for (const char* settings :
       {"", "T=bf16 BT=false W=32", "S=f16", "T=f32 E=1 W=128", "T=e4m3 E=4 K=64", "T=i8 S=i32 E=4 K=64"})
    add("from_registers", settings);
  for (const char* settings : {"", "T=e4m3 E=4", "T=e5m2 U=e4m3 E=4"}) add("by_warp", settings);
  // Random floats have the low bits that tf32 ignores.
  cases.push_back(
      {.path = cases.back().path, .launches = {""}, .kernel = "from_slots", .settings = "T=f32 TF32=true BYTES=4"});
  for (const char* type : {"T=e4m3", "T=e5m2"}) {
    cases.push_back({.path = cases.back().path,
                     .launches = {fmt::format("N={}", kEdgeValues * kEdgeValues)},
                     .kernel = "byte_floats",
                     .settings = type,
                     .inputs = Case::Inputs::Edges});
  }
}

void add_copies(std::vector<Case>& cases) {
  const auto add = [&](const char* kernel, const char* settings, const char* launch,
                       const std::function<void(Model&)>& reference) {
    cases.push_back({"tests/cuda/pipelines/copies.kv", {launch}, reference, {}, kernel, settings});
  };
  add("ring", "", "B=2 T=11", reversed_sums);
  add("tokens", "", "", [](Model& m) { std::ranges::reverse_copy(m["X"].cells, m["Y"].cells.begin()); });
  for (const char* settings : {"", "BOXED=false"}) add("gather_rows", settings, "G=2", sums_of_clusters);
  add("neighbours", "", "", [](Model& m) { m["Y"].cells = {0, 1, 0, 1, 2, 3, 2, 3}; });
  for (const char* settings : {"", "T=f16 BYTES=2 W=64", "T=u8 BYTES=1 W=32", "T=f64 BYTES=8"}) {
    add("shifted", settings, "B=2 R=21 C=80 pitch=96", shifted_cells);
    cases.back().contents["X"] = [](int e) { return small_number(e) + 3; };
  }
  add("long_rows", "", "N=5", [](Model& m) { std::ranges::copy(m["X"].cells, m["Y"].cells.begin()); });
  add("in_a_line", "", "N=77", plain_copy);
  for (const char* settings : {"W=32", "W=64", "W=128"}) add("through_a_swizzle", settings, "", plain_copy);
}

}  // namespace

std::vector<Case> pipeline_cases() {
  const auto wide = [](int e) { return small_number(e) * 0.75; };  // so that the largest score of a row keeps changing
  std::vector<Case> cases = {
      {"examples/gemm_double_buffer_pipelined.kv", {"M=37 K=19 N=45", "M=130 K=28 N=132"}, product},
      {"examples/gemm_mma_pipelined.kv", {"M=37 K=19 N=45", "M=130 K=328 N=136"}, product},
      // In the second launch one cluster takes four tiles, and its ring wraps.
      {"examples/gemm_hopper.kv", {"M=1 K=8 N=8", "M=300 K=136 N=264"}, product, {}, "", "CLUSTERS=1"},
      {"examples/attention_hopper.kv", {"H=2 S=1", "H=1 S=300"}, attention_of(128, false), {{"Q", wide}}},
      {"examples/attention_hopper.kv",
       {"H=2 S=37", "H=1 S=530"},
       attention_of(64, true),
       {{"Q", wide}},
       "",
       "T=bf16 D=64 CAUSAL=true STAGES=3"}};
  add_products(cases);
  add_copies(cases);
  return cases;
}

}  // namespace kv::test
