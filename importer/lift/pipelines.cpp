// Mbarriers, named barriers, clusters and the registers of a warpgroup.
#include <llvm/ADT/StringExtras.h>

#include "importer/lift/lifter.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace {

// Of a list such as "2,1,1". Empty if the kernel lacks it.
std::vector<int64_t> numbers_of(const llvm::Function& kernel, llvm::StringRef attribute) {
  std::vector<int64_t> numbers;
  for (const llvm::StringRef word : llvm::split(kernel.getFnAttribute(attribute).getValueAsString(), ',')) {
    if (int64_t number = 0; !word.getAsInteger(10, number) && number > 0) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

void Lifter::start_pipeline() {
  if (prepared_.kernel().hasFnAttribute("kverify.block_size")) refuse("`__block_size__`");
  const std::vector<int64_t> extents = numbers_of(prepared_.kernel(), "nvvm.cluster_dim");
  llvm::copy(llvm::ArrayRef(extents).take_front(3), result_.kernel.cluster.begin());
}

void Lifter::need_hopper(const std::string& construct, bool has_warpgroups) {
  ir::Target& target = result_.kernel.target;
  if (target.version < 90 || (has_warpgroups && target.version > 90))
    throw Unsupported{construct + ", which is not understood for " + std::string(target.name), out_.here,
                      "give `--arch sm_90`"};
  if (has_warpgroups) target = ir::find_target("sm_90a").value_or(target);
}

ir::Expr Lifter::placeholder(lifted::Origin::Kind kind, const lifted::ArgumentPosition& position,
                             const std::string& name) {
  const auto [entry, is_new] = placeholders_.try_emplace({kind, position});
  if (is_new)
    entry->second = add_origin({.name = name, .space = ir::Space::Scalar, .type = Type::I64}, {kind, position, name});
  return out_.read(entry->second);
}

// PTX takes an address in shared memory as 32 bits. Without that detour it keeps its subscripts.
Address Lifter::operand_address(const llvm::Value* operand) {
  const llvm::Value* plain = without_casts(const_cast<llvm::Value*>(operand));
  const Address exact = address(plain);
  const bool is_shared = llvm::all_of(exact.targets, [&](ObjectId id) { return facts_[id].is_shared(); });
  return is_shared ? exact : address(operand);
}

Value Lifter::arrive(const llvm::CallInst& site) {
  ir::Stmt arrival{.kind = ir::StmtKind::Arrive,
                   .sources = {mbarrier(site.getArgOperand(1))},
                   .values = {number(site.getArgOperand(2), Type::I32), number(site.getArgOperand(3), Type::I32)},
                   .reach = static_cast<ir::Reach>(known(site, 0))};
  if (static_cast<Remoteness>(known(site, 4)) == Remoteness::Remote)
    arrival.values.push_back(number(site.getArgOperand(5), Type::I32));
  Value token;
  if (!site.use_empty()) {
    if (!rewrite::is_constant(arrival.values[0]) || arrival.values[0].value < 1)
      refuse("the token of an arrival whose count is no positive constant");
    arrival.target = out_.place(out_.local("token", Type::U64));
    token = {{out_.read(arrival.target->symbol)}};
  }
  out_.emit(std::move(arrival));
  return token;
}

// The compiler gives such a kernel all the registers that its launch bounds allow.
void Lifter::set_registers(const llvm::CallInst& site) {
  constexpr int64_t kGranule = 8, kMostAtLaunch = 248;
  need_hopper("`setmaxnreg`", true);
  const std::vector<int64_t> threads = numbers_of(prepared_.kernel(), "nvvm.maxntid");
  const std::vector<int64_t> blocks = numbers_of(prepared_.kernel(), "nvvm.minctasm");
  const std::vector<int64_t> most = numbers_of(prepared_.kernel(), "nvvm.maxnreg");
  if (threads.size() + most.size() != 1) {
    throw Unsupported{"`setmaxnreg` in a kernel whose number of registers is not known", out_.here,
                      "give the kernel `__launch_bounds__` or `__maxnreg__`"};
  }
  ir::Kernel& kernel = result_.kernel;
  kernel.min_blocks = blocks.empty() ? 0 : static_cast<int>(std::min<int64_t>(blocks[0], ir::kMaxResidentBlocks));
  const int64_t share = threads.empty() ? most[0]
                                        : ir::kRegistersInABlock / std::max(kernel.min_blocks, 1) /
                                              static_cast<int64_t>(llvm::alignTo(threads[0], ir::kWarpgroupSize));
  kernel.registers = static_cast<int>(std::min(share / kGranule * kGranule, kMostAtLaunch));
  const bool increases = known(site, 0) != 0;
  const int64_t count = known(site, 1);
  demand(out_.truth(increases ? count >= kernel.registers : count <= kernel.registers), "",
         std::string(increases ? "`setmaxnreg.inc` lowers" : "`setmaxnreg.dec` raises") +
             " the number of registers, which is " + std::to_string(kernel.registers) + " at launch");
  out_.emit({.kind = ir::StmtKind::SetRegisters, .count = count});
}

Value Lifter::pipeline_operation(Primitive which, const llvm::CallInst& site) {
  using ir::StmtKind;
  const auto mode = [&](unsigned position) { return static_cast<ir::Mode>(known(site, position)); };
  const auto operand = [&](unsigned position, Type type) { return number(site.getArgOperand(position), type); };
  const bool is_remote = which == Primitive::Arrive && static_cast<Remoteness>(known(site, 4)) == Remoteness::Remote;
  const bool multicasts = (which == Primitive::BulkCopy || which == Primitive::TensorCopy) && site.arg_size() > 4;
  if (is_remote || multicasts || which == Primitive::ClusterSync || which == Primitive::ClusterExtent) {
    need_hopper("a use of the cluster");
    result_.needs_cluster = numbers_of(prepared_.kernel(), "nvvm.cluster_dim").empty();
  }
  switch (which) {
    case Primitive::InitBarrier:
      out_.emit({.kind = StmtKind::InitBarrier,
                 .sources = {mbarrier(site.getArgOperand(0))},
                 .values = {operand(1, Type::I32)}});
      break;
    case Primitive::EndBarrier:
      out_.emit(
          {.kind = StmtKind::InitBarrier, .mode = ir::Mode::Invalidate, .sources = {mbarrier(site.getArgOperand(0))}});
      break;
    case Primitive::Arrive: return arrive(site);
    case Primitive::Await:
      out_.emit({.kind = StmtKind::Await,
                 .mode = mode(2),
                 .sources = {mbarrier(site.getArgOperand(1))},
                 .values = {operand(3, mode(2) == ir::Mode::Token ? Type::U64 : Type::U32)},
                 .reach = static_cast<ir::Reach>(known(site, 0))});
      break;
    case Primitive::NamedSync:
      out_.emit(
          {.kind = StmtKind::NamedSync, .mode = mode(0), .values = {operand(1, Type::I32)}, .count = known(site, 2)});
      break;
    case Primitive::ClusterSync: out_.emit({.kind = StmtKind::Sync, .mode = ir::Mode::Cluster}); break;
    case Primitive::ClusterExtent: {
      const auto axis = static_cast<int>(known(site, 0));
      if (!result_.needs_cluster) return {{out_.constant(Type::I32, result_.kernel.cluster.at(axis))}};
      return {{out_.convert(
          placeholder(lifted::Origin::Kind::ClusterExtent, lifted::cluster_position(axis), "cluster_extent"),
          Type::I32)}};
    }
    case Primitive::Elect:
      need_hopper("`elect.sync`");
      result_.terms.insert("`elect.sync` takes the first lane of its mask");
      break;
    case Primitive::BulkCopy:
    case Primitive::TensorCopy: bulk_copy(site, which == Primitive::TensorCopy); break;
    case Primitive::CommitGroup:
    case Primitive::WaitGroup:
      need_hopper(mode(0) == ir::Mode::Products ? "`wgmma`" : "a bulk copy", mode(0) == ir::Mode::Products);
      out_.emit({.kind = which == Primitive::WaitGroup ? StmtKind::Wait : StmtKind::Commit,
                 .mode = mode(0),
                 .count = which == Primitive::WaitGroup ? known(site, 1) : 0});
      break;
    case Primitive::ProxyFence:
      need_hopper("a proxy fence");
      out_.emit({.kind = StmtKind::ProxyFence, .mode = mode(0)});
      break;
    case Primitive::WgmmaFence:
      need_hopper("`wgmma`", true);
      out_.emit({.kind = StmtKind::WgmmaFence});
      break;
    case Primitive::SetRegisters: set_registers(site); break;
    case Primitive::Wgmma: wgmma(site); break;
    case Primitive::Mention: {
      const Address cell = address(site.getArgOperand(0));
      for_each_target(cell, [&](ObjectId id) {
        facts_.learn(facts_[id].shape, {});
        check_bounds(facts_[id].variable.name, facts_[id].bytes / ir::bytes(facts_.cell_type(id)),
                     indices({id, cell, 4, 4})[0]);
      });
      break;
    }
    default: refuse("an unknown primitive");
  }
  return {};
}

}  // namespace kv::importer
