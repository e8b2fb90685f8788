// Makes values, cuts them and loses them.
#include "importer/host/values.hpp"

#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>

namespace kv::importer::host {
namespace {

constexpr int kMostLeaves = 64;
constexpr uint64_t kLargestConstant = 4096;  // bytes

void for_each_leaf(const Value& value, const std::function<void(const Value&)>& visit) {
  if (const auto* bundle = value.as<Bundle>()) {
    for (const Cell& cell : *bundle->cells) for_each_leaf(cell.value, visit);
  } else if (const auto* choice = value.as<Choice>()) {
    for_each_leaf(*choice->then, visit);
    for_each_leaf(*choice->otherwise, visit);
  } else {
    visit(value);
  }
}

int leaves_of(const Value& value) {
  if (const auto* choice = value.as<Choice>()) return choice->leaves;
  int count = 0;
  for_each_leaf(value, [&](const Value&) { ++count; });
  return count;
}

}  // namespace

void collect_objects(const Value& value, std::vector<int>& objects) {
  for_each_leaf(value, [&](const Value& leaf) {
    if (const auto* pointer = leaf.as<Pointer>()) objects.push_back(pointer->object);
  });
}

Values::Values(Algebra& algebra, Survey& survey)
    : algebra_(algebra), survey_(survey), objects_{{.kind = Object::Kind::ReadOnly}}, sources_(1) {}

Pointer Values::new_object(Object::Kind kind, Variable variable, Term bytes) {
  const bool is_exposed = kind != Object::Kind::Private && kind != Object::Kind::ReadOnly;
  objects_.push_back({.kind = kind,
                      .variable = std::move(variable),
                      .bytes = bytes,
                      .origin = origins_.fresh(),
                      .is_exposed = is_exposed});
  return {object_count() - 1, algebra_.number(0)};
}

Pointer Values::global(llvm::GlobalValue& global) {
  if (const auto found = globals_.find(&global); found != globals_.end()) return {found->second, algebra_.number(0)};
  Variable described{global.getName().str()};
  Object::Kind kind = Object::Kind::ReadOnly;
  Term bytes = nullptr;
  if (auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&global)) {
    llvm::SmallVector<llvm::DIGlobalVariableExpression*> sources;
    variable->getDebugInfo(sources);
    if (!sources.empty())
      described = {sources[0]->getVariable()->getName().str(), sources[0]->getVariable()->getType()};
    if (!survey_.is_read_only(*variable))
      kind = survey_.is_sheltered(*variable) ? Object::Kind::Private : Object::Kind::Global;
    if (variable->hasDefinitiveInitializer()) {
      bytes = algebra_.number(variable->getDataLayout().getTypeAllocSize(variable->getValueType()).getFixedValue());
    }
  }
  const Pointer made = new_object(kind, described, bytes);
  object(made.object).global = &global;
  if (global.getSection() == "kverify.managed") object(made.object).mapped_bytes = INT64_MAX;
  if (kind != Object::Kind::ReadOnly && !global.isDeclaration())
    origins_.draw_numbers(origins_.every_part(object(made.object).origin), Origins::kOwn);
  globals_[&global] = made.object;
  if (!llvm::isa<llvm::GlobalVariable>(global)) return made;
  // The pointers that it starts with.
  for (llvm::GlobalValue* named : references_of(global)) {
    auto* target = llvm::dyn_cast<llvm::GlobalVariable>(named);
    if (target && !target->isConstant())
      origins_.draw(origins_.every_part(object(made.object).origin), object(this->global(*target).object).origin);
  }
  return made;
}

Value Values::unknown(Variable variable, bool is_input, int origin) {
  sources_.push_back({std::move(variable), is_input, origin != 0 ? origin : origins_.fresh()});
  return {Bytes{static_cast<int>(sources_.size()) - 1, 0}};
}

Value Values::unset() {
  Value made = unknown();
  mark_unset(*made.as<Bytes>());
  return made;
}

Value Values::result(Variable variable, bool is_input, lifted::Basis basis, int origin) {
  Value made = unknown(std::move(variable), is_input, origin);
  sources_.back().basis = basis;
  return made;
}

Value Values::constant(llvm::Constant& constant) {
  llvm::Type* type = constant.getType();
  if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(&constant); number && type->isIntegerTy()) {
    if (number->getBitWidth() == 1) return {Number{algebra_.truth(number->isOne())}};
    if (number->getBitWidth() <= 64) return {Number{algebra_.number(number->getSExtValue())}};
  }
  if (llvm::isa<llvm::ConstantFP>(constant) && type->isFloatingPointTy()) return {Float{&constant}};
  if (constant.isNullValue()) return {Bytes{}};
  if (type->isPointerTy()) {
    llvm::APInt sum(64, 0);
    llvm::Value* base = constant.stripAndAccumulateConstantOffsets(survey_.module().getDataLayout(), sum, true);
    if (auto* named = llvm::dyn_cast<llvm::GlobalObject>(base)) {
      return {Pointer{global(*named).object, algebra_.number(sum.getSExtValue())}};
    }
  }
  if (type->isAggregateType() && survey_.module().getDataLayout().getTypeAllocSize(type) <= kLargestConstant) {
    return aggregate(constant);
  }
  lose(constant);
  return unknown();
}

Value Values::aggregate(llvm::Constant& whole) {
  const llvm::DataLayout& layout = survey_.module().getDataLayout();
  auto* record = llvm::dyn_cast<llvm::StructType>(whole.getType());
  Cells cells{{0, static_cast<int64_t>(layout.getTypeAllocSize(whole.getType())), unknown()}};
  const uint64_t count = record ? record->getNumElements() : whole.getType()->getArrayNumElements();
  for (unsigned i = 0; i < count; ++i) {
    llvm::Constant* element = whole.getAggregateElement(i);
    const uint64_t offset =
        record ? layout.getStructLayout(record)->getElementOffset(i) : i * layout.getTypeAllocSize(element->getType());
    const uint64_t size = layout.getTypeStoreSize(element->getType());
    cells = spliced(cells, {static_cast<int64_t>(offset), static_cast<int64_t>(size), constant(*element)});
  }
  return bundle(std::move(cells));
}

Value Values::choice(Term condition, const Value& then, const Value& otherwise) {
  if (condition->is_constant()) return condition->equals(1) ? then : otherwise;
  if (then == otherwise) return then;
  const int leaves = leaves_of(then) + leaves_of(otherwise);
  Value made{Choice{condition, std::make_shared<Value>(then), std::make_shared<Value>(otherwise), leaves}};
  // Its size is not known, so it counts as more than a word.
  return leaves <= kMostLeaves ? made : standing_for(made, INT32_MAX);
}

Value Values::part(const Cell& cell, int64_t offset, int64_t size) {
  const int64_t inside = offset - cell.offset;
  if (inside == 0 && size == cell.size) return cell.value;
  if (const auto* bytes = cell.value.as<Bytes>()) {
    return bytes->source == Bytes::kZeros ? cell.value : Value{Bytes{bytes->source, bytes->offset + inside}};
  }
  if (const auto* whole = cell.value.as<Bundle>()) return bundle(slice(*whole->cells, inside, size));
  if (const auto* whole = cell.value.as<Choice>()) {
    const auto arm = [&](const Value& value) { return part({cell.offset, cell.size, value}, offset, size); };
    const Value then = arm(*whole->then);
    return choice(whole->condition, then, arm(*whole->otherwise));
  }
  if (const auto* number = cell.value.as<Number>(); number && number->term->is_constant()) {
    const Integer mask = (Integer(1) << 8 * size) - 1;  // every host that CUDA runs on is little-endian
    return {Number{algebra_.number((number->term->value >> 8 * inside) & mask)}};
  }
  return standing_for(cell.value, cell.size);
}

Cells Values::slice(const Cells& cells, int64_t offset, int64_t size) {
  Cells found;
  for (const Cell& cell : cells) {
    const int64_t start = std::max(offset, cell.offset), end = std::min(offset + size, cell.offset + cell.size);
    if (start < end) found.push_back({start - offset, end - start, part(cell, start, end - start)});
  }
  return found;
}

Cells Values::spliced(const Cells& cells, const Cell& written) {
  const int64_t end = written.offset + written.size;
  Cells result;
  for (const Cell& cell : cells) {
    const int64_t size = std::min(cell.size, written.offset - cell.offset);
    if (size > 0) result.push_back({cell.offset, size, part(cell, cell.offset, size)});
  }
  if (const auto* several = written.value.as<Bundle>()) {
    for (const Cell& cell : slice(*several->cells, 0, written.size)) {
      result.push_back({written.offset + cell.offset, cell.size, cell.value});
    }
  } else if (written.size > 0) {
    result.push_back(written);
  }
  for (const Cell& cell : cells) {
    const int64_t start = std::max(cell.offset, end), size = cell.offset + cell.size - start;
    if (size > 0) result.push_back({start, size, part(cell, start, size)});
  }
  return result;
}

Value Values::bundle(Cells cells) {
  if (cells.size() == 1) return cells[0].value;
  return {Bundle{std::make_shared<const Cells>(std::move(cells))}};
}

void Values::lose(const Value& value) { collect_objects(value, lost_); }

void Values::lose(llvm::Constant& constant) {
  if (auto* named = llvm::dyn_cast<llvm::GlobalObject>(&constant)) return lost_.push_back(global(*named).object);
  for (llvm::Value* operand : constant.operands()) {
    if (auto* inner = llvm::dyn_cast<llvm::Constant>(operand)) lose(*inner);
  }
}

}  // namespace kv::importer::host
