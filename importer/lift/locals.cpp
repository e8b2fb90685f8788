// Faults that the IR has no notion of: of a local's life and alignment, and of a copy onto its own source.
#include <llvm/Analysis/LoopInfo.h>

#include <numeric>

#include "importer/lift/lifter.hpp"
#include "importer/support/llvm_ir.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace {

// What divides every value of a host's offset. One that stays in its object does not wrap in 64 bits.
Integer divisor_of(const ir::Expr& offset) {
  using ir::Op;
  const std::vector<ir::Expr>& parts = offset.args;
  if (offset.op == Op::Constant) return abs(offset.value);
  if (offset.op == Op::Multiply) return divisor_of(parts[0]) * divisor_of(parts[1]);
  if (llvm::is_contained({Op::Add, Op::Subtract, Op::Min, Op::Max, Op::Select}, offset.op))
    return gcd(divisor_of(parts[parts.size() - 2]), divisor_of(parts.back()));
  const bool is_wide = offset.type == ir::Type::Exact || ir::bytes(offset.type) == 8;
  return (offset.op == Op::Convert || offset.op == Op::Bitcast) && is_wide ? divisor_of(parts[0]) : Integer(1);
}

}  // namespace

bool Lifter::may_be_over(ObjectId id) {
  const llvm::AllocaInst* local = facts_[id].local;
  return local != nullptr && lifetimes_.try_emplace(id, *local).first->second.may_be_over_at(*current_);
}

ir::SymbolId Lifter::life_of(ObjectId id) {
  const auto [entry, is_new] = lives_.try_emplace(id);
  if (is_new) entry->second = out_.local(facts_[id].variable.name + "_exists", Type::Bool);
  return entry->second;
}

// A local that only its own function accesses, and at known places, lies in registers or where nvcc aligns it.
void Lifter::note_local_alignment(const Access& access) {
  Object& object = facts_[access.object];
  const llvm::Value* place = llvm::getLoadStorePointerOperand(current_);
  if (object.local == nullptr || place == nullptr || !request_.checks(Property::Alignment)) return;
  object.needed_alignment = std::max(object.needed_alignment, std::gcd(std::gcd(access.bytes, access.alignment), 16));
  object.is_in_memory = object.is_in_memory || has_mark(*current_, Mark::InCallee) || !is_fixed_by_unrolling(*place);
  if (!object.is_in_memory || object.needed_alignment <= object.alignment) return;
  const std::string bytes = std::to_string(object.needed_alignment);
  throw Unsupported{"an access to `" + object.variable.name +
                        "`, which is indexed at run time or passed to a function, and may not lie at the multiple of " +
                        bytes + " bytes that its accesses need",
                    out_.here, "declare it `__align__(" + bytes + ")`"};
}

// A local that is declared in a loop is a new one in each iteration, although it has the same cells.
void Lifter::refuse_earlier_life(ObjectId id) {
  const llvm::AllocaInst* local = facts_[id].local;
  const llvm::Value* place = llvm::getLoadStorePointerOperand(current_);
  if (local == nullptr || place == nullptr || !request_.checks(Property::Assert)) return;
  std::set<const llvm::Value*> seen;
  for (llvm::SmallVector<const llvm::Value*> pending{place}; !pending.empty();) {
    const llvm::Value* next = pending.pop_back_val();
    if (!next->getType()->isPointerTy() || !seen.insert(next).second) continue;
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(next)) {
      if (!facts_.merges[{phi, 0}].targets.contains(id)) continue;
      if (!dominators_) dominators_.emplace(prepared_.function());
      for (const llvm::User* user : local->users()) {
        const auto& mark = llvm::cast<llvm::Instruction>(*user);
        if (primitive_of(&mark) == Primitive::Forget && !ends_life(mark) && dominators_->dominates(phi, &mark))
          refuse("a pointer to `" + facts_[id].variable.name + "` that may be kept from an earlier iteration");
      }
    }
    if (llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::GetElementPtrInst, llvm::CastInst>(next))
      llvm::append_range(pending, llvm::cast<llvm::User>(next)->operand_values());
  }
}

// Nothing tells which iteration a pointer in memory is from.
void Lifter::refuse_outliving(ObjectId holder, ObjectId id) {
  if (facts_[id].local == nullptr || !request_.checks(Property::Assert)) return;
  if (!dominators_) dominators_.emplace(prepared_.function());
  const llvm::LoopInfo loops(*dominators_);
  const auto is_declared_in = [](const llvm::AllocaInst* local, const llvm::Loop& loop) {
    return local != nullptr && llvm::any_of(local->users(), [&](const llvm::User* user) {
             const auto* mark = llvm::cast<llvm::Instruction>(user);
             return primitive_of(mark) == Primitive::Forget && !ends_life(*mark) && loop.contains(mark);
           });
  };
  for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
    if (is_declared_in(facts_[id].local, *loop) && !is_declared_in(facts_[holder].local, *loop))
      refuse("a pointer to `" + facts_[id].variable.name + "` in memory that outlasts the iteration");
  }
}

// What divides the distance between two arguments in every launch that has them in one allocation, if any has.
std::optional<int64_t> Lifter::common_step(ObjectId to, ObjectId from) {
  if (to == from) return 0;
  if (facts_[to].kind != Object::Kind::Argument || facts_[from].kind != Object::Kind::Argument) return std::nullopt;
  std::optional<int64_t> common;
  for (const lifted::Launch& launch : result_.launches) {
    const auto a = launch.pointers.find(facts_[to].position), b = launch.pointers.find(facts_[from].position);
    if (a == launch.pointers.end() || b == launch.pointers.end() || a->second.allocation < 0 ||
        a->second.allocation != b->second.allocation)
      continue;
    const ir::Expr &first = a->second.offset, &second = b->second.offset;
    Integer step = first == second ? Integer(0) : Integer(gcd(divisor_of(first), divisor_of(second)));
    if (rewrite::is_constant(first) && rewrite::is_constant(second)) step = first.value - second.value;
    common = std::gcd(common.value_or(0), step.fits_slong_p() ? step.get_si() : 1);
  }
  return common;
}

// The bytes from the start of `from` to that of `to`, for each launch. A launch that has them apart gives none.
// `subject` is what needs them.
std::set<std::optional<int64_t>> Lifter::distances(ObjectId to, ObjectId from, const std::string& subject) {
  if (to == from) return {0};
  std::set<std::optional<int64_t>> found;
  if (facts_[to].kind != Object::Kind::Argument || facts_[from].kind != Object::Kind::Argument) return found;
  for (const lifted::Launch& launch : result_.launches) {
    const auto a = launch.pointers.find(facts_[to].position), b = launch.pointers.find(facts_[from].position);
    if (a == launch.pointers.end() || b == launch.pointers.end() || a->second.allocation < 0 ||
        a->second.allocation != b->second.allocation) {
      found.insert(std::nullopt);
    } else if (rewrite::is_constant(a->second.offset) && rewrite::is_constant(b->second.offset)) {
      found.insert(Integer(a->second.offset.value - b->second.offset.value).get_si());
    } else if (a->second.offset == b->second.offset) {
      found.insert(0);
    } else {
      refuse(subject + " through two pointers into one allocation, at a distance that is no constant");
    }
  }
  return found;
}

// Two arguments may overlap too, which only a launch can tell.
void Lifter::demand_distinct(const llvm::CallInst& site) {
  if (!request_.checks(Property::Race)) return;
  const Value second = value(site.getArgOperand(1));
  if (!site.getArgOperand(1)->getType()->isPointerTy() && !second[0].address) return;
  const Address other = unchecked_address(second);
  const Address restricted = unchecked_address(value(site.getArgOperand(0)));
  for (const ObjectId id : restricted.targets) {
    Object& object = facts_[id];
    if (object.kind == Object::Kind::Nowhere) continue;
    facts_.learn(object.is_restricted, true);
    if (!other.targets.contains(id) || !object.is_written) continue;
    throw Unsupported{"a `__restrict__` pointer into `" + object.variable.name +
                          "` beside another one, although one of them is written through",
                      out_.here, "take out `__restrict__`"};
  }
}

void Lifter::demand_apart(const llvm::CallInst& site) {
  using ir::Op;
  if (!request_.checks(Property::Assert)) return;
  const Address to = address(site.getArgOperand(0)), from = address(site.getArgOperand(1));
  const Expr bytes = out_.convert(number(site.getArgOperand(2)), Type::I64);
  const std::string subject = known(site, 3) != 0 ? "an assignment of a struct" : "a `memcpy`";
  // Whether the gap is 0 or at least the length, given what divides it.
  const auto is_harmless = [&](int64_t divisor) {
    const int64_t step = std::gcd(std::gcd(to.stride(), from.stride()), divisor);
    return rewrite::is_constant(bytes) && (step == 0 || bytes.value <= step);
  };
  const auto is_harmless_at = [&](std::optional<int64_t> distance) {
    return !distance || is_harmless(*distance + to.constant - from.constant);
  };
  const auto check = [&](ObjectId target, ObjectId source) {
    const std::optional<int64_t> step = common_step(target, source);
    if (!step || is_harmless(std::gcd(*step, to.constant - from.constant))) return;
    // Two pointers that are aligned to the length are that far apart too.
    if (rewrite::is_constant(bytes) && bytes.value <= known(site, 4) && facts_[target].is_buffer()) return;
    if (facts_[target].kind == Object::Kind::Indirect)
      refuse(subject + " between pointers that are kept in global memory");
    const std::set<std::optional<int64_t>> all = distances(target, source, subject);
    if (llvm::all_of(all, is_harmless_at)) return;
    if (all.size() > 1)
      refuse(subject + " between two pointers that lie in one allocation, differently in each launch");
    const Expr start = out_.binary(Op::Add, offset(to), out_.wide(all.begin()->value_or(0)));
    const Expr gap = out_.bind(out_.binary(Op::Subtract, start, offset(from)), "gap");
    const Expr is_near = out_.binary(Op::And, out_.binary(Op::Less, gap, bytes),
                                     out_.binary(Op::Less, out_.binary(Op::Subtract, out_.wide(0), gap), bytes));
    demand(out_.binary(Op::Or, out_.binary(Op::Equal, gap, out_.wide(0)), out_.negation(is_near)), "are_apart",
           known(site, 3) != 0 ? "this struct overlaps the one that it is copied from"
                               : "the ranges of this `memcpy` overlap");
  };
  // The accesses report a pointer that leads nowhere, and a copy of no bytes may have one.
  const auto for_each_object = [&](const Address& pointer, const std::function<void(ObjectId)>& use) {
    for (const ObjectId id : pointer.targets) {
      if (facts_[id].kind == Object::Kind::Nowhere) continue;
      Writer::Statements body = out_.nested([&] { use(id); });
      if (body.empty() || pointer.targets.size() == 1) {
        std::ranges::move(body, std::back_inserter(out_.statements));
      } else {
        out_.branch(out_.binary(Op::Equal, pointer.selector, out_.constant(Type::I32, id)), std::move(body), {});
      }
    }
  };
  for_each_object(to, [&](ObjectId target) { for_each_object(from, [&](ObjectId source) { check(target, source); }); });
}

}  // namespace kv::importer
