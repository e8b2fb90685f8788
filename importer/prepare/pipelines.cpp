// The order of the steps for pipelines, and where a kernel finds its tensor maps.
#include "importer/prepare/pipelines.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "importer/prepare/layout.hpp"
#include "importer/prepare/prepare.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace {

bool has_pipeline(llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& each) {
    const std::optional<Primitive> primitive = primitive_of(&each);
    return primitive && is_of_pipeline(*primitive);
  });
}

std::string map_name(const Variable& holder, int64_t byte) {
  const std::string suffix = member_at(holder.type, byte, kTensorMapBytes).suffix;
  llvm::StringRef path = suffix;
  path.consume_back("_opaque");  // the map's only member
  return holder.name + path.str();
}

size_t index_operand(const llvm::Value& site, unsigned position) {
  return llvm::cast<llvm::ConstantInt>(llvm::cast<llvm::User>(site).getOperand(position))->getZExtValue();
}

}  // namespace

std::vector<llvm::CallInst*> calls_of(llvm::Function& function, Primitive primitive) {
  std::vector<llvm::CallInst*> sites;
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (primitive_of(&each) == primitive) sites.push_back(llvm::cast<llvm::CallInst>(&each));
  }
  return sites;
}

void refuse_in_place_of(llvm::CallInst& site, const std::string& construct) {
  llvm::IRBuilder<> builder(&site);
  site.replaceAllUsesWith(refuse(builder, site.getType(), construct));
  site.eraseFromParent();
}

bool lies_in_tensor_map(llvm::Type* whole, int64_t byte, const llvm::DataLayout& layout) {
  if (whole->isArrayTy()) {
    llvm::Type* element = whole->getArrayElementType();
    return lies_in_tensor_map(element, byte % static_cast<int64_t>(layout.getTypeAllocSize(element)), layout);
  }
  auto* record = llvm::dyn_cast<llvm::StructType>(whole);
  if (record == nullptr) return false;
  if (record->hasName() && record->getName() == "struct.CUtensorMap_st") return true;
  const llvm::StructLayout& members = *layout.getStructLayout(record);
  const unsigned member = members.getElementContainingOffset(byte);
  return lies_in_tensor_map(record->getElementType(member),
                            byte - static_cast<int64_t>(members.getElementOffset(member)), layout);
}

std::optional<MapSource> Prepared::source_of_map(llvm::Value* address) {
  using Kind = MapSource::Kind;
  int64_t byte = 0;
  while (auto* step = llvm::dyn_cast<llvm::GEPOperator>(address = without_casts(address))) {
    const llvm::DataLayout& layout = function_->getDataLayout();
    llvm::APInt distance(layout.getIndexTypeSizeInBits(step->getType()), 0);
    if (!step->accumulateConstantOffset(layout, distance)) return std::nullopt;
    byte += distance.getSExtValue();
    address = step->getPointerOperand();
  }
  if (byte < 0 || byte % kTensorMapAlignment != 0) return std::nullopt;
  if (primitive_of(address) == Primitive::Argument && address->getType()->isPointerTy()) {
    const Argument& pointer = arguments_[index_operand(*address, 0)];
    const llvm::DIType* held = pointee_of(pointer.variable.type);
    const std::string name = byte < source_bytes(held) ? map_name({pointer.variable.name, held}, byte)
                             : byte == 0               ? pointer.variable.name
                                         : pointer.variable.name + "_" + std::to_string(byte / kTensorMapBytes);
    return MapSource{Kind::Pointer, pointer.position.parameter, pointer.position.byte, "", byte, name};
  }
  const auto holds_map = [&](llvm::Type* whole) {
    const llvm::DataLayout& layout = function_->getDataLayout();
    return std::cmp_less_equal(byte + kTensorMapBytes, layout.getTypeAllocSize(whole).getFixedValue()) &&
           lies_in_tensor_map(whole, byte, layout) && lies_in_tensor_map(whole, byte + kTensorMapBytes - 1, layout);
  };
  if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(address)) {
    if (variable->getAddressSpace() == kSharedSpace || !holds_map(variable->getValueType())) return std::nullopt;
    return MapSource{Kind::Variable, 0, 0, variable->getName().str(), byte, map_name(describe(*variable), byte)};
  }
  const auto* local = llvm::dyn_cast<llvm::AllocaInst>(address);
  if (local == nullptr || !holds_map(local->getAllocatedType())) return std::nullopt;
  for (const llvm::User* mark : local->users()) {
    const auto found =
        primitive_of(mark) == Primitive::Forget ? parameters_.find(index_operand(*mark, 1)) : parameters_.end();
    if (found != parameters_.end() && locals_[found->first].is_constant)
      return MapSource{Kind::Parameter, found->second, 0, "", byte, map_name(locals_[found->first], byte)};
  }
  return std::nullopt;
}

void Prepared::resolve_pipelines() {
  if (!has_pipeline(*function_)) return;
  for (llvm::CallInst* copy : calls_of(*function_, Primitive::TensorCopy)) {
    const std::optional<MapSource> source = source_of_map(copy->getArgOperand(1));
    if (!source) {
      refuse_in_place_of(*copy,
                         "a tensor map that is not at one fixed place in a `__grid_constant__` parameter, behind a "
                         "pointer parameter or in a variable");
      continue;
    }
    if (!llvm::is_contained(tensor_maps_, *source)) tensor_maps_.push_back(*source);
    llvm::IRBuilder<> builder(copy);
    std::vector<llvm::Value*> operands(copy->arg_begin(), copy->arg_end());
    operands[1] = builder.getInt64(llvm::find(tensor_maps_, *source) - tensor_maps_.begin());
    call(builder, Primitive::TensorCopy, builder.getVoidTy(), operands);
    copy->eraseFromParent();
  }
  resolve_products(*function_);
  simplify(*function_);
  resolve_waits(*function_);
  resolve_clusters(*function_);
  simplify(*function_);
  is_pipelined_ = has_pipeline(*function_);
}

std::vector<MapSource> tensor_maps_of(llvm::Function& kernel, Places& places) try {
  return Prepared(kernel, nullptr, places).tensor_maps();
} catch (const Unsupported&) {
  return {};
}

}  // namespace kv::importer
