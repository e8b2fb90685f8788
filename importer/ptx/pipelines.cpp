// Mbarriers, bulk copies and clusters.
#include <bit>

#include "importer/ptx/operation.hpp"

namespace kv::importer::ptx {
namespace {

Value* take_reach(Operation& op) {
  return op.b.tag(op.take({"cta", "cluster"}) == "cluster" ? ir::Reach::Device : ir::Reach::Block);
}

void test_phase(Operation& op, bool may_suspend) {
  Builder& b = op.b;
  const bool has_parity = op.take("parity");
  op.take("acquire");
  if (may_suspend && op.count() > 3) op.in32(3);  // for how long
  op.out(b.primitive(Primitive::TryWait, b.getInt1Ty(),
                     {take_reach(op), op.address(1), b.tag(has_parity ? ir::Mode::None : ir::Mode::Token),
                      op.in(2, b.getIntNTy(has_parity ? 32 : 64))}));
}

void mbarrier(Operation& op) {
  Builder& b = op.b;
  op.need(op.take("b64"));
  const bool is_own = !op.take({"shared", "shared::cta"}).empty();
  if (op.take("init")) return b.effect(Primitive::InitBarrier, {op.address(0), op.in32(1)});
  if (op.take("inval")) return b.effect(Primitive::EndBarrier, op.address(0));
  if (const std::string test = op.take({"try_wait", "test_wait"}); !test.empty())
    return test_phase(op, test == "try_wait");

  if (!is_own) op.take("shared::cluster");
  const bool arrives = op.take("arrive"), expects = op.take("expect_tx");
  op.need(arrives || expects);
  op.take(arrives ? "release" : "relaxed");
  const size_t place = arrives ? 1 : 0;
  Value* arrivals = arrives && !expects && op.count() > 2 ? op.in32(2) : b.tag(arrives);
  const bool may_be_remote = !is_own && (!arrives || op.is_sink(0));
  Value* token = b.primitive(Primitive::Arrive, b.getInt64Ty(),
                             {take_reach(op), op.address(place), arrivals, expects ? op.in32(place + 1) : b.tag(0),
                              b.tag(may_be_remote ? Remoteness::MayBeRemote : Remoteness::Own), b.tag(0)});
  if (arrives) op.out(token);
}

// PTX says only that the same lane is taken each time.
void elect(Operation& op) {
  Builder& b = op.b;
  op.need(op.take("sync") && op.has_second());
  const auto mask = static_cast<uint32_t>(op.constant(1));
  op.need(mask != 0);
  b.effect(Primitive::Elect);
  b.primitive(Primitive::Vote, b.getInt1Ty(), {b.tag(ir::Mode::All), b.getTrue(), b.tag(mask)});
  Value* leader = b.tag(std::countr_zero(mask));
  op.out(leader);
  op.out_second(b.CreateICmpEQ(b.lane(), leader));
}

void set_registers(Operation& op) {
  const std::string way = op.take({"inc", "dec"});
  op.need(!way.empty() && op.take("sync") && op.take("aligned") && op.take("u32"));
  op.b.effect(Primitive::SetRegisters, {op.b.tag(way == "inc"), op.b.tag(op.constant(0))});
}

// Of a load, these are its mbarrier and its mask.
void add_last_operands(Operation& op, bool loads, size_t next, Values& operands) {
  Builder& b = op.b;
  if (loads) operands.push_back(op.address(next++));
  if (loads && op.take("multicast::cluster")) operands.push_back(b.as(op.in(next++, b.getInt16Ty()), b.getInt32Ty()));
  if (op.take("L2::cache_hint") && next < op.count()) op.ignore(next);
}

size_t take_rank(Operation& op) {
  const std::string rank = op.take({"1d", "2d", "3d", "4d", "5d"});
  op.need(!rank.empty());
  op.take("tile");
  return rank[0] - '0';
}

}  // namespace

void copy_in_bulk(Operation& op) {
  Builder& b = op.b;
  if (op.take("commit_group")) return b.effect(Primitive::CommitGroup, b.tag(ir::Mode::Bulk));
  if (op.take("wait_group")) {
    return b.effect(Primitive::WaitGroup,
                    {b.tag(op.take("read") ? ir::Mode::BulkRead : ir::Mode::Bulk), b.tag(op.constant(0))});
  }
  const size_t rank = op.take("tensor") ? take_rank(op) : 0;
  if (op.take("prefetch")) {
    op.need(op.take("L2") && op.take("global"));
    op.take("L2::cache_hint");
    for (size_t index = 0; index < op.count(); ++index) op.ignore(index);
    return;
  }
  // The first space is that of the destination.
  const bool loads = op.take({"global", "shared::cta", "shared::cluster"}) != "global";
  op.need(op.take(loads ? "global" : "shared::cta") && op.take(loads ? "mbarrier::complete_tx::bytes" : "bulk_group"));
  Values operands = {op.address(loads ? 0 : 1)};
  if (rank == 0) {
    operands.insert(operands.end(), {op.address(loads ? 1 : 0), op.in32(2)});
  } else {
    const Values tensor = op.tensor(loads ? 1 : 0, rank);
    operands.insert(operands.end(), {tensor[0], b.pack({tensor.begin() + 1, tensor.end()}, true)});
  }
  add_last_operands(op, loads, rank == 0 ? 3 : 2, operands);
  b.effect(rank == 0 ? Primitive::BulkCopy : Primitive::TensorCopy, operands);
}

void fence_proxy(Operation& op) {
  // No kernel that is understood writes a tensor map.
  if (op.take("tensormap::generic")) {
    op.need(!op.take({"acquire", "release"}).empty() && !op.take({"cta", "cluster", "gpu", "sys"}).empty());
    for (size_t index = 0; index < op.count(); ++index) op.ignore(index);
    return;
  }
  op.need(op.take("async"));
  const bool is_for_shared = !op.take({"shared::cta", "shared::cluster"}).empty();
  op.b.effect(Primitive::ProxyFence, op.b.tag(is_for_shared ? ir::Mode::SharedOnly : ir::Mode::None));
}

void cluster_barrier(Operation& op) {
  op.take("aligned");
  if (op.take("arrive"))
    return op.b.effect(Primitive::ClusterArrive, op.b.tag(op.take({"release", "relaxed"}) == "relaxed"));
  op.need(op.take("wait"));
  op.take("acquire");
  op.b.effect(Primitive::ClusterWait);
}

void map_to_rank(Operation& op) {
  Builder& b = op.b;
  const bool is_converted = op.take("shared::cluster");
  llvm::Type* type = op.take_integer_type().scalar;
  Value* address = b.as(op.in(1, type), b.getPtrTy());
  assert_that(b, b.primitive(Primitive::InForm, b.getInt1Ty(), {address, b.getInt1(is_converted)}),
              "`mapa` takes a converted address with `.shared::cluster`, and a pointer without");
  op.out(b.as(b.primitive(Primitive::MapRank, b.getPtrTy(), {address, op.in32(2)}), type));
}

const Table& pipeline_instructions() {
  static const Table table = {
      {"mbarrier", mbarrier}, {"elect", elect}, {"setmaxnreg", set_registers}, {"wgmma", warpgroup_operation}};
  return table;
}

}  // namespace kv::importer::ptx
