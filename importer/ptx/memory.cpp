// Loads, stores, atomics, fences and asynchronous copies.
#include "importer/ptx/memory.hpp"

#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace kv::importer::ptx {
namespace {

using llvm::AtomicOrdering;
using Update = llvm::AtomicRMWInst;

std::optional<unsigned> take_space(Operation& op) {
  if (op.take("global")) return kGlobalSpace;
  if (!op.take({"shared", "shared::cta"}).empty()) return kSharedSpace;
  if (op.take("const")) return kConstantSpace;
  if (op.take("local")) return kLocalSpace;
  return std::nullopt;
}

// `policy` is where a cache policy would stand among the operands.
void drop_cache_hints(Operation& op, size_t policy) {
  op.take({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  if (op.take("L2::cache_hint") && policy < op.count()) op.ignore(policy);
  while (!op.take_prefixed("L1::").empty() || !op.take_prefixed("L2::").empty()) {
  }
}

AtomicOrdering take_order(Operation& op, AtomicOrdering otherwise) {
  if (op.take("relaxed")) return AtomicOrdering::Monotonic;
  if (op.take("acquire")) return AtomicOrdering::Acquire;
  if (op.take("release")) return AtomicOrdering::Release;
  return op.take("acq_rel") ? AtomicOrdering::AcquireRelease : otherwise;
}

// A cluster has at least the block, and may have no more.
llvm::SyncScope::ID take_scope(Operation& op) {
  const std::string scope = op.take({"cta", "cluster", "gpu", "sys"});
  return op.b.getContext().getOrInsertSyncScopeID(scope == "cta" || scope == "cluster" ? "block" : "device");
}

unsigned take_vector_size(Operation& op) {
  const std::string size = op.take({"v2", "v4", "v8"});
  return size.empty() ? 1 : size[1] - '0';
}

Value* element_address(Builder& b, Value* address, llvm::Type* type, size_t index) {
  return index == 0 ? address : b.CreatePtrAdd(address, b.getInt64(index * type->getPrimitiveSizeInBits() / 8));
}

// What ld and st share. An atomic access of a vector is one of each element.
struct Access {
  explicit Access(Operation& op) : type(op.take_type()), size(take_vector_size(op)) {
    op.need(type.scalar_width() >= 8 && type.lanes == 1);
    drop_cache_hints(op, 2);
    is_volatile = op.take({"weak", "volatile"}) == "volatile";
    order = take_order(op, AtomicOrdering::NotAtomic);
    if (order == AtomicOrdering::NotAtomic) return;
    op.take("mmio");
    scope = take_scope(op);
  }
  size_t pieces() const { return order == AtomicOrdering::NotAtomic ? 1 : size; }
  llvm::Type* piece() const { return size == pieces() ? type.scalar : llvm::FixedVectorType::get(type.scalar, size); }
  llvm::Align alignment(size_t index) const { return llvm::Align((index == 0 ? size : 1) * type.scalar_width() / 8); }

  Type type;
  unsigned size;
  bool is_volatile = false;
  AtomicOrdering order = AtomicOrdering::NotAtomic;
  llvm::SyncScope::ID scope = llvm::SyncScope::System;
};

void load(Operation& op) {
  Builder& b = op.b;
  const bool is_cached = op.take("nc");
  const Access access(op);
  op.need(!llvm::isReleaseOrStronger(access.order));
  Value* address = take_address(op, 1);
  if (access.order != AtomicOrdering::NotAtomic) demand_global_or_shared(b, address);
  Values values;
  for (size_t i = 0; i < access.pieces(); ++i) {
    llvm::LoadInst* piece = b.CreateAlignedLoad(access.piece(), element_address(b, address, access.piece(), i),
                                                access.alignment(i), access.is_volatile);
    piece->setAtomic(access.order, access.scope);
    if (is_cached) piece->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
    llvm::append_range(values, b.unpack(piece, access.type.scalar));
  }
  op.out_list(values, access.type.is_signed);
}

void store(Operation& op) {
  Builder& b = op.b;
  const Access access(op);
  op.need(!llvm::isAcquireOrStronger(access.order));
  Value* address = take_address(op, 0);
  if (access.order != AtomicOrdering::NotAtomic) demand_global_or_shared(b, address);
  Values values = op.in_list(1, access.type.scalar, access.size);
  if (access.pieces() == 1) values = {b.pack(values, true)};
  for (size_t i = 0; i < values.size(); ++i) {
    b.CreateAlignedStore(values[i], element_address(b, address, access.piece(), i), access.alignment(i),
                         access.is_volatile)
        ->setAtomic(access.order, access.scope);
  }
}

Value* compare_and_swap(Builder& b, Value* address, Value* expected, Value* desired, AtomicOrdering order,
                        llvm::SyncScope::ID scope) {
  if (width_of(expected) < 32) throw Refusal{"an atomic operation on fewer than 4 bytes"};
  const AtomicOrdering on_failure = llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(order);
  return b.CreateExtractValue(b.CreateAtomicCmpXchg(address, expected, desired, {}, order, on_failure, scope), 0);
}

Update::BinOp take_update(Operation& op, const Type& type) {
  if (op.take("add")) return type.is_float() ? Update::FAdd : Update::Add;
  if (op.take("min")) return type.is_float() ? Update::FMin : (type.is_signed ? Update::Min : Update::UMin);
  if (op.take("max")) return type.is_float() ? Update::FMax : (type.is_signed ? Update::Max : Update::UMax);
  if (op.take("exch")) return Update::Xchg;
  op.need(!type.is_float());
  if (op.take("and")) return Update::And;
  if (op.take("or")) return Update::Or;
  if (op.take("xor")) return Update::Xor;
  if (op.take("inc")) return Update::UIncWrap;
  op.need(op.take("dec"));
  return Update::UDecWrap;
}

// atom and red. On vectors and pairs, PTX makes only each element's update atomic.
void atomic(Operation& op) {
  Builder& b = op.b;
  const size_t first = op.opcode == "atom" ? 1 : 0;
  const Type type = op.take_type();
  const unsigned size = take_vector_size(op);
  const AtomicOrdering order = take_order(op, AtomicOrdering::Monotonic);
  const llvm::SyncScope::ID scope = take_scope(op);
  op.need(type.scalar_width() >= 16);
  op.take("noftz");
  drop_cache_hints(op, first + 2);
  Value* address = take_address(op, first);
  if (op.take("cas")) {
    op.need(size == 1 && !type.is_float());
    return op.out(compare_and_swap(b, address, op.in(2, type.scalar), op.in(3, type.scalar), order, scope));
  }
  const Update::BinOp kind = take_update(op, type);
  size_t index = 0;
  Values olds = op.in_list(first + 1, type.whole(), size);
  for (Value*& old : olds) {
    Values lanes = b.unpack(old, type.scalar);
    for (Value*& lane : lanes) {
      lane = update_atomically(b, kind, element_address(b, address, type.scalar, index), lane, order, scope);
      if (auto* update = llvm::dyn_cast<Update>(lane); update != nullptr && index == 0)
        update->setAlignment(llvm::Align(size * width_of(old) / 8));
      ++index;
    }
    old = b.pack(lanes);
  }
  if (first == 1) op.out_list(olds);
}

void fence(Operation& op) {
  using enum ir::Ordering;
  if (op.take("proxy")) return fence_proxy(op);
  if (op.take("mbarrier_init")) {
    op.need(op.take("release") && op.take("cluster"));
    return op.b.effect(Primitive::InitFence);
  }
  const std::string kind = op.take({"sc", "acq_rel", "acquire", "release"});
  const std::string scope = op.take({"cta", "cluster", "gl", "gpu", "sys"});
  op.need(!scope.empty());
  const ir::Ordering ordering = kind == "sc" || op.opcode == "membar" ? Sequential
                                : kind == "acquire"                   ? Acquire
                                : kind == "release"                   ? Release
                                                                      : AcquireRelease;
  op.b.effect(Primitive::Fence, {op.b.tag(scope == "cta" || scope == "cluster" ? ir::Reach::Block : ir::Reach::Device),
                                 op.b.tag(ordering)});
}

void copy_async(Operation& op) {
  Builder& b = op.b;
  op.need(op.take("async"));
  if (op.take("bulk")) return copy_in_bulk(op);
  if (op.take("commit_group")) return b.effect(Primitive::Commit);
  if (op.take("wait_group")) return b.effect(Primitive::Wait, {b.tag(op.constant(0))});
  if (op.take("wait_all")) {
    b.effect(Primitive::Commit);
    return b.effect(Primitive::Wait, {b.tag(0)});
  }
  const std::string level = op.take({"ca", "cg"});
  op.need(!level.empty() && op.take("global") && take_space(op) == kSharedSpace);
  const uint64_t bytes = op.constant(2);
  op.need(bytes == 16 || (level == "ca" && (bytes == 4 || bytes == 8)));
  // A cache policy has 64 bits, a size 32, and the flag that skips the source 1.
  const bool has_size = op.count() > 3 && op.width(3) != 64;
  drop_cache_hints(op, has_size ? 4 : 3);
  Value* read = b.tag(bytes);
  if (has_size) read = op.width(3) == 1 ? b.choose(op.predicate(3), b.getInt32(0), read) : op.in32(3);
  b.effect(Primitive::CopyAsync, {op.address(0), op.address(1), b.tag(bytes), read});
}

// These change no value, and do not fault on a bad address.
void prefetch(Operation& op) {
  take_space(op);
  op.need(!op.take_prefixed("L").empty() || op.take("tensormap"));
  for (size_t index = 0; index < op.count(); ++index) op.ignore(index);
}

// It orders whole launches, and every contract says that nothing else touches the buffers meanwhile.
void order_launches(Operation& op) { op.need(!op.take({"wait", "launch_dependents"}).empty()); }

void test_space(Operation& op) {
  const std::optional<unsigned> space = op.take("shared::cluster") ? kClusterSpace : take_space(op);
  op.need(space.has_value());
  op.out(op.b.primitive(Primitive::InSpace, op.b.getInt1Ty(), {op.pointer(1), op.b.tag(*space)}));
}

}  // namespace

void demand_space(Builder& b, Value* address, unsigned space) {
  assert_that(b, b.primitive(Primitive::InSpace, b.getInt1Ty(), {address, b.tag(space)}),
              "this address is not in the kind of memory that the instruction names");
}

void demand_global_or_shared(Builder& b, Value* address) {
  const auto is_in = [&](unsigned space) {
    return b.primitive(Primitive::InSpace, b.getInt1Ty(), {address, b.tag(space)});
  };
  assert_that(b, b.CreateOr(is_in(kGlobalSpace), is_in(kSharedSpace)),
              "this instruction needs global or shared memory");
}

Value* take_address(Operation& op, size_t index) {
  Value* address = op.address(index);
  if (const std::optional<unsigned> space = take_space(op)) demand_space(op.b, address, *space);
  return address;
}

bool is_plain_update(Update::BinOp kind) {
  return llvm::is_contained({Update::Add, Update::Sub, Update::And, Update::Or, Update::Xor, Update::Min, Update::Max,
                             Update::UMin, Update::UMax, Update::Xchg, Update::FAdd},
                            kind);
}

Value* update_atomically(Builder& b, Update::BinOp kind, Value* address, Value* operand, AtomicOrdering order,
                         llvm::SyncScope::ID scope) {
  const auto update = [&](Update::BinOp how, Value* by) {
    return b.CreateAtomicRMW(how, address, by, {}, order, scope);
  };
  if (is_plain_update(kind)) return update(kind, operand);
  if (kind == Update::FSub) return update(Update::FAdd, b.CreateFNeg(operand));
  if ((kind == Update::UIncWrap || kind == Update::UDecWrap) && operand == number(operand, -1))
    return update(Update::Add, number(operand, kind == Update::UIncWrap ? 1 : -1));
  if (kind == Update::UIncWrap && width_of(operand) == 32) return update(kind, operand);
  if (!llvm::is_contained({Update::UIncWrap, Update::UDecWrap, Update::Nand, Update::FMin, Update::FMax}, kind))
    throw Refusal{"the atomic operation `" + Update::getOperationName(kind).str() + "`"};

  // The first try guesses 0, and learns the value if that is wrong.
  const Values last = b.loop(
      {b.getIntN(width_of(operand), 0), b.getTrue()}, [](const Values& state) { return state[1]; },
      [&](Values& state) {
        Value* desired = llvm::buildAtomicRMWValue(kind, b, b.as(state[0], operand->getType()), operand);
        Value* seen = compare_and_swap(b, address, state[0], b.bits(desired), order, scope);
        state = {seen, b.CreateICmpNE(seen, state[0])};
      });
  return b.as(last[0], operand->getType());
}

const Table& memory_instructions() {
  static const Table table = {{"ld", load},
                              {"st", store},
                              {"atom", atomic},
                              {"red", atomic},
                              {"membar", fence},
                              {"fence", fence},
                              {"cp", copy_async},
                              {"prefetch", prefetch},
                              {"prefetchu", prefetch},
                              {"isspacep", test_space},
                              {"griddepcontrol", order_launches},
                              {"nanosleep", [](Operation& op) {
                                 op.take("u32");
                                 op.ignore(0);
                               }}};
  return table;
}

}  // namespace kv::importer::ptx
