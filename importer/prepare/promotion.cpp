#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <set>

#include "importer/prepare/layout.hpp"
#include "importer/prepare/lifetimes.hpp"
#include "importer/prepare/steps.hpp"
#include "importer/support/llvm_ir.hpp"
#include "importer/support/primitives.hpp"

namespace kv::importer {
namespace {

constexpr int64_t kLargestSplit = 4096;

struct Bytes {
  int64_t begin = 0, end = 0;
  bool holds(const Bytes& other) const { return begin <= other.begin && other.end <= end; }
  bool operator==(const Bytes&) const = default;
};

bool is_plain_access(const llvm::Use& use) {
  const auto* user = llvm::cast<llvm::Instruction>(use.getUser());
  if (user->isAtomic() || is_cached_read(*user)) return false;
  return llvm::isa<llvm::LoadInst>(user) ||
         (llvm::isa<llvm::StoreInst>(user) && use.getOperandNo() == llvm::StoreInst::getPointerOperandIndex());
}

// As far as a local goes that is only ever accessed, and so is the underlying object of every pointer into it.
bool is_evidently_distinct(const llvm::User& user) {
  return primitive_of(&user) == Primitive::Distinct &&
         llvm::getUnderlyingObject(user.getOperand(0), 0) != llvm::getUnderlyingObject(user.getOperand(1), 0);
}

bool is_only_accessed(const llvm::Value& pointer) {
  return llvm::all_of(pointer.uses(), [](const llvm::Use& use) {
    return is_plain_access(use) || primitive_of(use.getUser()) == Primitive::Apart ||
           is_evidently_distinct(*use.getUser()) ||
           (llvm::isa<llvm::GetElementPtrInst>(use.getUser()) && is_only_accessed(*use.getUser()));
  });
}

// Whether all its subscripts are constants inside their arrays.
bool has_known_element(const llvm::GEPOperator& step) {
  llvm::Type* outer = nullptr;
  for (auto index = llvm::gep_type_begin(step); index != llvm::gep_type_end(step); ++index) {
    const auto* known = llvm::dyn_cast<llvm::ConstantInt>(index.getOperand());
    if (known == nullptr || known->getValue().getSignificantBits() > 32) return false;
    if (outer != nullptr && outer->isArrayTy() && known->getValue().uge(outer->getArrayNumElements())) return false;
    outer = index.getIndexedType();
  }
  return true;
}

bool holds_data(const llvm::DIType* type, int64_t begin, int64_t end) {
  while (begin < end && member_at(type, begin, 1).type == nullptr) ++begin;
  return begin < end;
}

// Cuts one alloca wherever an access or a member starts or ends. An access that might be a fault keeps its array whole,
// and so is left for the lifter to check.
class Splitter {
 public:
  Splitter(llvm::AllocaInst& local, std::vector<Variable>& locals)
      : local_(local), layout_(local.getDataLayout()), locals_(locals) {}

  // Adds the parts that can be promoted.
  bool split(std::vector<llvm::AllocaInst*>& scalars) {
    if (local_.isArrayAllocation()) return false;
    whole_ = {0, static_cast<int64_t>(layout_.getTypeAllocSize(local_.getAllocatedType()))};
    if (whole_.end > kLargestSplit || !follow(local_, 0, whole_) || may_be_misused() || !choose_parts()) return false;
    for (const auto& entry : copies_) entry.first->eraseFromParent();
    for (llvm::Instruction* test : distinctions_) {
      test->replaceAllUsesWith(llvm::ConstantInt::getTrue(local_.getContext()));
      test->eraseFromParent();
    }
    for (auto& [begin, part] : parts_) {
      const Member member = member_at(variable_.type, begin, part.bytes.end - begin);
      const bool is_padding =
          variable_.type != nullptr && member.type == nullptr && !holds_data(variable_.type, begin, part.bytes.end);
      locals_.push_back(
          {variable_.name + member.suffix, member.type, variable_.may_stay_unset || is_padding, variable_.is_constant});
      part.number = locals_.size() - 1;
      part.local = llvm::IRBuilder<>(&local_).CreateAlloca(part.type, nullptr, locals_.back().name);
      if (part.is_array) part.local->setAlignment(llvm::commonAlignment(local_.getAlign(), begin));
      if (!part.is_array) scalars.push_back(part.local);
    }
    for (const auto& [access, bytes] : accesses_) rewrite(*access, bytes);
    for (const auto& [step, byte] : indexed_) {
      llvm::IRBuilder<> builder(step);
      step->setOperand(0, pointer_into(std::prev(parts_.upper_bound(byte))->second, byte, builder));
    }
    for (llvm::Instruction* mark : marks_) rewrite_mark(*mark);
    for (llvm::Instruction* step : llvm::reverse(steps_)) step->eraseFromParent();
    local_.eraseFromParent();
    return true;
  }

 private:
  struct Part {
    Bytes bytes;
    llvm::Type* type = nullptr;
    bool is_array = false;
    llvm::AllocaInst* local = nullptr;
    size_t number = 0;
  };

  bool follow(llvm::Value& pointer, int64_t byte, const Bytes& bounds) {
    for (llvm::Use& use : pointer.uses()) {
      auto* user = llvm::cast<llvm::Instruction>(use.getUser());
      if (is_plain_access(use)) {
        const Bytes bytes{byte, byte + value_bytes(llvm::getLoadStoreType(user))};
        const auto alignment = static_cast<int64_t>(llvm::getLoadStoreAlignment(user).value());
        if (!bounds.holds(bytes) || byte % alignment != 0 || llvm::getLoadStoreType(user)->isAggregateType())
          return false;
        if (has_mark(*user, Mark::InCallee) && llvm::getLoadStoreAlignment(user) > local_.getAlign()) return false;
        accesses_.emplace_back(user, bytes);
      } else if (primitive_of(user) == Primitive::Forget) {
        variable_ = locals_[llvm::cast<llvm::ConstantInt>(user->getOperand(1))->getZExtValue()];
        marks_.push_back(user);
      } else if (primitive_of(user) == Primitive::Apart) {
        copies_[user].push_back(byte);
      } else if (is_evidently_distinct(*user)) {
        distinctions_.push_back(user);
      } else if (auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(user)) {
        if (!follow_step(*step, byte, bounds)) return false;
      } else if (llvm::isa<llvm::AddrSpaceCastInst>(user) &&
                 user->getType()->getPointerAddressSpace() != kGlobalSpace) {
        steps_.push_back(user);
        if (!follow(*user, byte, bounds)) return false;
      } else {
        return false;
      }
    }
    return true;
  }

  bool follow_step(llvm::GetElementPtrInst& instruction, int64_t byte, Bytes bounds) {
    const auto& step = llvm::cast<llvm::GEPOperator>(instruction);
    llvm::APInt distance(layout_.getIndexTypeSizeInBits(step.getType()), 0);
    if (!has_known_element(step) || !step.accumulateConstantOffset(layout_, distance)) {
      if (bounds == whole_ || !bounds.holds({byte, byte + 1}) || !is_only_accessed(step)) return false;
      indexed_.emplace_back(&instruction, byte);
      arrays_.push_back(bounds);
      return true;
    }
    byte += distance.getSExtValue();
    if (llvm::ArrayType* array = bounding_array(step)) {
      const Bytes inner{byte, byte + static_cast<int64_t>(layout_.getTypeAllocSize(array))};
      if (!bounds.holds(inner)) return false;
      bounds = inner;
    }
    steps_.push_back(&instruction);
    return follow(instruction, byte, bounds);
  }

  // By a write after its life or to a constant, or by a copy within it that may overlap.
  bool may_be_misused() const {
    Lifetime lifetime(local_);
    const auto is_late = [&](const auto& access) {
      if (variable_.is_constant && is_users_store(*access.first)) return true;
      return llvm::isa<llvm::StoreInst>(access.first) && lifetime.may_be_over_at(*access.first);
    };
    return llvm::any_of(accesses_, is_late) || llvm::any_of(copies_, [&](const auto& entry) {
             const auto& [copy, starts] = entry;
             if (starts.size() == 1)
               return llvm::getUnderlyingObject(copy->getOperand(0), 0) ==
                      llvm::getUnderlyingObject(copy->getOperand(1), 0);
             const auto* bytes = llvm::dyn_cast<llvm::ConstantInt>(copy->getOperand(2));
             return starts[0] != starts[1] &&
                    (bytes == nullptr || bytes->getValue().ugt(std::abs(starts[0] - starts[1])));
           });
  }

  bool choose_parts() {
    std::set<int64_t> cuts = {0, whole_.end};
    std::map<std::pair<int64_t, int64_t>, llvm::Type*> types;
    const auto add = [&](const Bytes& bytes, llvm::Type* type) {
      cuts.insert({bytes.begin, bytes.end});
      llvm::Type*& chosen = types[{bytes.begin, bytes.end}];
      if (chosen == nullptr || (chosen->isIntegerTy() && !type->isVectorTy())) chosen = type;
    };
    // An array of bytes is mostly room for something else.
    for (const auto& [byte, leaf] : leaves_of(local_.getAllocatedType(), layout_)) {
      if (!leaf->isIntegerTy(8)) add({byte, byte + value_bytes(leaf)}, leaf);
    }
    for (const auto& [access, bytes] : accesses_) add(bytes, llvm::getLoadStoreType(access));
    for (const Bytes& array : arrays_) cuts.insert({array.begin, array.end});
    for (const Bytes& array : arrays_) {
      if (llvm::any_of(arrays_, [&](const Bytes& other) {
            return other != array && other.begin < array.end && array.begin < other.end;
          })) {
        return false;
      }
      cuts.erase(cuts.upper_bound(array.begin), cuts.lower_bound(array.end));
    }
    llvm::LLVMContext& context = local_.getContext();
    for (auto cut = cuts.begin(); std::next(cut) != cuts.end(); ++cut) {
      const Bytes bytes{*cut, *std::next(cut)};
      const bool is_array = llvm::is_contained(arrays_, bytes);
      llvm::Type* type = types[{bytes.begin, bytes.end}];
      if (is_array) type = llvm::ArrayType::get(llvm::Type::getInt8Ty(context), bytes.end - bytes.begin);
      if (type == nullptr) type = llvm::Type::getIntNTy(context, 8 * (bytes.end - bytes.begin));
      parts_[bytes.begin] = {bytes, type, is_array};
    }
    return true;
  }

  static llvm::Value* pointer_into(const Part& part, int64_t byte, llvm::IRBuilderBase& builder) {
    if (byte == part.bytes.begin) return part.local;
    return builder.CreatePtrAdd(part.local, builder.getInt64(byte - part.bytes.begin));
  }

  void rewrite(llvm::Instruction& access, const Bytes& bytes) {
    llvm::IRBuilder<> builder(&access);
    std::vector<llvm::Value*> loaded;
    for (int64_t byte = bytes.begin; byte < bytes.end;) {
      const Part& part = std::prev(parts_.upper_bound(byte))->second;
      const int64_t size = std::min(part.bytes.end, bytes.end) - byte;
      llvm::Type* type = part.is_array ? builder.getIntNTy(8 * size) : part.type;
      llvm::Value* pointer = pointer_into(part, byte, builder);
      const llvm::Align alignment = llvm::commonAlignment(
          llvm::commonAlignment(llvm::getLoadStoreAlignment(&access), byte - bytes.begin), byte - part.bytes.begin);
      if (llvm::isa<llvm::LoadInst>(access)) {
        loaded.push_back(builder.CreateAlignedLoad(type, pointer, alignment));
      } else {
        llvm::Value* value = access.getOperand(0);
        if (value->getType() != type) {
          value = call(builder, Primitive::Slice, type, {value, builder.getInt64(byte - bytes.begin)});
        }
        builder.CreateAlignedStore(value, pointer, alignment);
      }
      byte += size;
    }
    if (llvm::isa<llvm::LoadInst>(access)) {
      const bool is_same = loaded.size() == 1 && loaded[0]->getType() == access.getType();
      access.replaceAllUsesWith(is_same ? loaded[0] : call(builder, Primitive::Join, access.getType(), loaded));
    }
    access.eraseFromParent();
  }

  void rewrite_mark(llvm::Instruction& mark) {
    llvm::IRBuilder<> builder(&mark);
    for (const auto& [begin, part] : parts_) {
      if (part.is_array) {
        std::vector<llvm::Value*> operands{part.local, builder.getInt64(part.number)};
        if (ends_life(mark)) operands.push_back(builder.getTrue());
        call(builder, Primitive::Forget, builder.getVoidTy(), operands);
      } else {
        builder.CreateStore(call(builder, Primitive::Unset, part.type, builder.getInt64(part.number)), part.local);
      }
    }
    mark.eraseFromParent();
  }

  llvm::AllocaInst& local_;
  const llvm::DataLayout& layout_;
  std::vector<Variable>& locals_;
  Variable variable_{"local"};
  Bytes whole_;
  std::vector<std::pair<llvm::Instruction*, Bytes>> accesses_;
  std::vector<std::pair<llvm::Instruction*, int64_t>> indexed_;  // steps to unknown elements, and where they start
  std::vector<Bytes> arrays_;                                    // the members that those stay in
  std::vector<llvm::Instruction*> steps_, marks_, distinctions_;
  std::map<llvm::Instruction*, std::vector<int64_t>> copies_;  // where the ranges of each Apart start in it
  std::map<int64_t, Part> parts_;
};

// Clang marks its own locals. Those that later steps add would read as `undef`, which LLVM takes to be any value.
void mark_if_new(llvm::AllocaInst& local, std::vector<Variable>& locals) {
  if (llvm::any_of(local.users(), [](const llvm::User* user) { return primitive_of(user) == Primitive::Forget; }))
    return;
  locals.push_back({source_name(local)});
  llvm::IRBuilder<> builder(local.getNextNode());
  call(builder, Primitive::Forget, builder.getVoidTy(), {&local, builder.getInt64(locals.size() - 1)});
}

}  // namespace

bool promote_locals(llvm::Function& function, std::vector<Variable>& locals) {
  std::vector<llvm::AllocaInst*> candidates, scalars;
  for (llvm::BasicBlock& block : function) {
    for (llvm::Instruction& each : block) {
      if (auto* local = llvm::dyn_cast<llvm::AllocaInst>(&each)) candidates.push_back(local);
    }
  }
  bool has_changed = false;
  for (llvm::AllocaInst* local : candidates) {
    mark_if_new(*local, locals);
    has_changed = Splitter(*local, locals).split(scalars) || has_changed;
  }
  if (scalars.empty()) return has_changed;
  llvm::DominatorTree dominators(function);
  llvm::PromoteMemToReg(scalars, dominators);
  return true;
}

}  // namespace kv::importer
