#include "language/imported/pipelines.hpp"

#include <fmt/format.h>

#include "checker/ir/asynchronous.hpp"
#include "checker/ir/effects.hpp"
#include "language/imported/binding.hpp"
#include "passes/rewrite/build.hpp"

namespace kv::imported {
namespace {

class ScalarReplacer : public rewrite::Mutator {
 public:
  ScalarReplacer(ir::SymbolId scalar, Integer value) : scalar_(scalar), value_(std::move(value)) {}

  ir::Expr expr(const ir::Expr& old) override {
    if (old.op == ir::Op::Read && old.symbol == scalar_) return rewrite::constant(old.type, value_, old.span);
    return rewrite::fold(Mutator::expr(old));
  }

 private:
  ir::SymbolId scalar_;
  Integer value_;
};

void stop(Frame& frame, std::string message, std::string help) {
  if (frame.contract.obstacle) return;
  frame.contract.obstacle = obstacle_at(frame.host ? frame.host->site : frame.kernel.span, std::move(message));
  frame.contract.obstacle->help = std::move(help);
}

void settle_map(Frame& frame, ir::SymbolId id, const std::string& name) {
  using Sight = HostMap::Sight;
  const HostMap passed = frame.host ? frame.host->maps.at(id) : HostMap{};
  const bool is_stated = frame.contract.maps.contains(id);
  if (passed.sight == Sight::Unsupported) {
    return stop(frame, fmt::format("the tensor map `{}` is of a kind that is not understood", name),
                "it needs a constant type, box and swizzle, and no interleaving, element strides or NaN fill");
  }
  if (!is_stated && passed.sight != Sight::Read) {
    return stop(frame, fmt::format("nothing says what the tensor map `{}` holds", name),
                fmt::format("state it above the kernel, as in\n// kverify: {} {}: f16[M, K] box(128, 64) swizzle(128)",
                            frame.written.contains(id) ? "inout" : "in", name));
  }
  TensorMap map = is_stated ? frame.contract.maps.at(id) : passed.map;
  if (const std::string problem = apply_map(frame.kernel, id, map); !problem.empty())
    return stop(frame, fmt::format("the tensor map `{}` {}", name, problem), "");
  for (const auto& [scalar, origin] : frame.source.lifted.origins) {
    if (origin.kind == lifted::Origin::Kind::BoxBytes && origin.position == frame.origin(id)->position)
      put_in(frame.kernel, scalar, ir::cell_count({map.box}) * map.element_bytes);
  }
  frame.maps[id] = std::move(map);
}

void settle_cluster(Frame& frame) {
  const auto& stated = frame.contract.cluster;
  if (!frame.source.lifted.needs_cluster) return;
  const auto& cluster = frame.host && frame.host->cluster ? frame.host->cluster : stated;
  if (!cluster) {
    return stop(frame, fmt::format("nothing says what cluster `{}` is launched with", frame.kernel.name),
                "give it `__cluster_dims__`, or state it above the kernel, as in `// kverify: cluster(2)`");
  }
  frame.kernel.cluster = *cluster;
  for (const auto& [scalar, origin] : frame.source.lifted.origins) {
    if (origin.kind == lifted::Origin::Kind::ClusterExtent)
      put_in(frame.kernel, scalar, cluster->at(origin.position.byte));
  }
}

void count_threads(std::vector<ir::Stmt>& body, int64_t threads) {
  for (ir::Stmt& stmt : body) {
    if (stmt.kind == ir::StmtKind::NamedSync && stmt.count == 0) stmt.count = threads;
    count_threads(stmt.body, threads);
    count_threads(stmt.otherwise, threads);
  }
}

}  // namespace

void put_in(ir::Kernel& kernel, ir::SymbolId scalar, const Integer& value) {
  kernel.body = ScalarReplacer(scalar, value).list(kernel.body);
}

void settle_pipeline(Frame& frame) {
  settle_cluster(frame);
  for (const auto& [id, origin] : frame.source.lifted.origins) {
    if (origin.kind == lifted::Origin::Kind::TensorMap) settle_map(frame, id, origin.name);
  }
}

void count_whole_blocks(ir::Kernel& kernel) {
  const ir::Expr threads = product(kernel.block);
  if (rewrite::is_constant(threads) && threads.value.fits_sint_p()) count_threads(kernel.body, threads.value.get_si());
}

std::optional<Diagnostic> find_misaligned_slot(const Frame& frame) {
  if (!frame.checks(Property::Alignment)) return std::nullopt;
  const std::vector<int64_t> needed = ir::required_alignments(frame.kernel);
  for (const auto& [id, origin] : frame.source.lifted.origins) {
    if (origin.alignment == 0 || needed[id] <= origin.alignment || !frame.used.contains(id)) continue;
    Diagnostic found = obstacle_at(
        frame.kernel.symbols[id].span,
        fmt::format("`{}` may not lie at the multiple of {} bytes that its accesses need", origin.name, needed[id]));
    found.help = fmt::format("declare it `__align__({})`, and so any variable that it lies in", needed[id]);
    return found;
  }
  return std::nullopt;
}

}  // namespace kv::imported
