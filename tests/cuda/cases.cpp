#include "cases.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cuda/emit.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"

namespace kv::test {
namespace {

uint64_t edge_value(ir::Type type, int which) {
  if (ir::is_float(type)) {
    constexpr std::array<double, kEdgeValues> kFloats = {0,      -0.0,   1,      -1.5,     0.1,       2.5,    127.9,
                                                         -129,   256,    65504,  6e-8,     1e-40,     0x1p31, -0x1p31,
                                                         0x1p32, 0x1p63, 0x1p64, HUGE_VAL, -HUGE_VAL, NAN};
    return ir::float_bits(type, kFloats.at(which));
  }
  const Integer &low = ir::lowest(type), &high = ir::highest(type);
  // The last two round differently to bf16 if they pass through f32 or f64.
  const std::array<Integer, kEdgeValues> integers = {
      0,   1,       2,    3,        7,        -1,           -2,  -3,  -4,         -7,
      low, low + 1, high, high - 1, high / 2, high / 2 + 1, 100, 256, 0x1010001L, 0x1010000000000001L};
  return interpreter::from_integer(type, integers.at(which));
}

}  // namespace

void product(Model& model) {
  const int rows = model.size("M"), depth = model.size("K"), columns = model.size("N");
  const double *a = model["A"].cells.data(), *b = model["B"].cells.data();
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      double sum = 0;
      for (int k = 0; k < depth; ++k) sum += a[i * depth + k] * b[k * columns + j];
      model["C"](i * columns + j) = sum;
    }
  }
}

void transposition(Model& model) {
  const int rows = model.size("M"), columns = model.size("N"), area = rows * columns;
  Tensor &x = model["X"], &y = model["Y"];
  for (int e = 0; e < std::ssize(x.cells); ++e) y(e / area * area + e % columns * rows + e % area / columns) = x(e);
}

void normalised_rows(Model& model) {
  Tensor &x = model["X"], &y = model["Y"], &w = model["W"];
  for (int r = 0; r < x.rows(); ++r) {
    double squares = 0;
    for (int c = 0; c < x.columns(); ++c) squares += x(r, c) * x(r, c);
    for (int c = 0; c < x.columns(); ++c)
      y(r, c) = x(r, c) * w(c) / std::sqrt(squares / x.columns() + model.arguments["eps"]);
  }
}

void attend(Model& model, int base, int row, int keys, int depth) {
  const double *q = &model["Q"](base + row * depth), *k = &model["K"](base), *v = &model["V"](base);
  double* o = &model["O"](base + row * depth);
  double total = 0;
  for (int key = 0; key < keys; ++key) {
    double score = 0;
    for (int d = 0; d < depth; ++d) score += q[d] * k[key * depth + d];
    const double weight = std::exp(score * model.arguments["scale"]);
    total += weight;
    for (int d = 0; d < depth; ++d) o[d] += weight * v[key * depth + d];
  }
  for (int d = 0; d < depth; ++d) o[d] /= total;
}

static void add_emitted(const std::vector<Case>& cases, bool are_pipelines, std::vector<Emitted>& found) {
  for (const Case& test : cases) {
    INFO(test.path << " " << test.kernel << " " << test.settings);
    frontend::Compilation compilation = compiled_file(test.path, test.kernel, test.settings);
    if (test.rewrite && compilation.errors.empty()) {
      test.rewrite(compilation.kernels.at(0));
      ir::validate(compilation.kernels[0]);
    }
    const checker::Accepted accepted = proved(compilation);
    const std::string symbol = accepted.kernel().name + "_" + std::to_string(found.size());
    found.push_back({test, accepted, symbol, cuda::source(accepted, {.symbol = symbol}), are_pipelines});
  }
}

const std::vector<Emitted>& all_emitted() {
  static const auto all = [] {
    std::vector<Emitted> found;
    for (const std::vector<Case>& cases : {corpus_cases(), example_cases(), construct_cases()})
      add_emitted(cases, false, found);
    return found;
  }();
  return all;
}

const std::vector<Emitted>& emitted_pipelines() {
  static const auto all = [] {
    std::vector<Emitted> found;
    add_emitted(pipeline_cases(), true, found);
    return found;
  }();
  return all;
}

const Emitted& emitted(const std::string& path, const std::string& kernel) {
  const auto is_wanted = [&](const Case& test) { return test.path.ends_with(path) && test.kernel == kernel; };
  const std::vector<Emitted>& all =
      std::ranges::any_of(pipeline_cases(), is_wanted) ? emitted_pipelines() : all_emitted();
  const auto found = std::ranges::find_if(all, is_wanted, &Emitted::test);
  INFO(path << " " << kernel);
  REQUIRE(found != all.end());
  return *found;
}

// Random contents need not meet the clauses on buffers that the case fills itself.
static ir::Kernel without_clauses_on(const Case& test, ir::Kernel kernel) {
  std::erase_if(kernel.preconditions, [&](const ir::Clause& clause) {
    bool is_filled = false;
    ir::walk(clause.condition, [&](const ir::Expr& part) {
      is_filled = is_filled || (part.op == ir::Op::Read && test.contents.contains(kernel.symbols[part.symbol].name));
    });
    return is_filled;
  });
  return kernel;
}

run::Prepared prepared_launch(const Emitted& emitted, const std::string& arguments) {
  const ir::Kernel& kernel = emitted.accepted.kernel();
  run::Request request = {.seed = 1};
  for (const auto& [name, text] : assignments(arguments)) {
    const ir::SymbolId id = run::find_argument(kernel, name, false);
    request.arguments[id] = run::parse_value(kernel.symbols[id], text);
  }
  run::Prepared prepared = run::prepare(without_clauses_on(emitted.test, kernel), request);
  for (auto& [id, contents] : prepared.launch.buffers) {
    const ir::Symbol& buffer = kernel.symbols[id];
    const auto given = emitted.test.contents.find(buffer.name);
    run::Array array = {buffer.type, {std::ssize(contents.dense) / ir::bytes(buffer.type)}, contents.dense};
    for (int e = 0; e < array.size(); ++e) {
      if (given != emitted.test.contents.end()) {
        const double value = given->second(e);
        array.set_bits(e, ir::is_float(buffer.type) ? ir::float_bits(buffer.type, value) : static_cast<int64_t>(value));
      } else if (emitted.test.inputs == Case::Inputs::Edges && buffer.direction != ir::Direction::Out) {
        array.set_bits(e, edge_value(buffer.type, (buffer.name == "X" ? e / kEdgeValues : e) % kEdgeValues));
      }
    }
    contents.dense = array.bytes;
  }
  return prepared;
}

std::string joined_sources(const std::vector<Emitted>& kernels) {
  std::string text;
  for (const Emitted& each : kernels) text += each.source;
  return text;
}

}  // namespace kv::test
