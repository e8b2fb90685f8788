// Methods of PyTorch's tensors and of std::vector that give the same answer until something changes the object.
#include "importer/host/executor.hpp"

namespace kv::importer::host {
namespace {

constexpr int64_t kListedDimensions = 8;

bool is_tensor_method(const FunctionName& name) { return name.scope == "at::TensorBase" || name.scope == "at::Tensor"; }

bool is_vector_size(const FunctionName& name) {
  return name.base == "size" && name.scope.starts_with("std::vector<") && name.scope.ends_with(">") &&
         !name.scope.starts_with("std::vector<bool");
}

}  // namespace

std::optional<Value> Executor::query(Frame& frame, llvm::CallBase& site, llvm::Function& callee,
                                     const std::vector<Value>& arguments, State& state) {
  if (!callee.getName().starts_with("_ZNK") || arguments.empty() || !arguments[0].as<Pointer>()) return {};
  const FunctionName& name = survey_.name(callee);
  const std::string& owner = values_.object(arguments[0].as<Pointer>()->object).variable.name;
  llvm::Type* result = site.getType();
  if (is_vector_size(name)) {
    // It is the distance between the first two members.
    const Value ends = memory_.load(state, arguments[0], 16);
    const auto* bytes = ends.as<Bytes>();
    if (!bytes || bytes->source == Bytes::kZeros) return {};
    Value size = answer({"size", true, bytes->source, bytes->offset}, owner);
    values_.note_given(size.as<Number>()->term, values_.pointer_origin(*bytes));
    return size;
  }
  if (!is_tensor_method(name)) return {};

  // A tensor is a pointer to its implementation, which only calls that are not followed change.
  const Value handle = memory_.load(state, arguments[0], 8);
  const int implementation = handle.as<Choice>() ? Pointer::kNull : values_.pointer(handle).object;
  if (!values_.object(implementation).is_exposed) return {};
  const auto ask = [&](const std::string& what, Term index = nullptr) {
    return answer({what, false, implementation, state.epoch, index}, owner);
  };
  if (arguments.size() == 2 && (name.base == "size" || name.base == "stride") && result->isIntegerTy(64) &&
      site.getArgOperand(1)->getType()->isIntegerTy(64)) {
    return ask(name.base, integer(frame, site.getArgOperand(1), true)->plain);
  }
  if (arguments.size() != 1) return {};
  if ((name.base == "numel" || name.base == "dim") && result->isIntegerTy(64)) return ask(name.base);
  if (name.base.ends_with("data_ptr") && result->isPointerTy()) return ask("data_ptr");
  if ((name.base != "sizes" && name.base != "strides") || !result->isAggregateType() || size_of(result) != 16)
    return {};

  // A pointer to a list, and its length.
  const std::string entry = name.base.substr(0, name.base.size() - 1);
  const Pointer list = values_.new_object(Object::Kind::Foreign, {owner + "_" + name.base});
  Cells cells = *memory_.contents(state, list.object);
  for (int64_t i = 0; i < kListedDimensions; ++i)
    cells = values_.spliced(cells, {8 * i, 8, ask(entry, algebra_.number(i))});
  state.written[list.object] = std::make_shared<const Cells>(std::move(cells));
  return Values::bundle({{0, 8, {list}}, {8, 8, ask("dim")}});
}

Value Executor::answer(const Question& question, const std::string& owner) {
  if (const auto found = answers_.find(question); found != answers_.end()) return found->second;
  std::string name = owner + "_" + question.what;
  if (question.index && question.index->is_constant()) {
    name += (question.index->value < 0 ? "_minus_" : "_") + Integer(abs(question.index->value)).get_str();
  }
  if (question.what == "data_ptr") {
    const Pointer data = values_.new_object(Object::Kind::Foreign, {name});
    values_.object(data.object).is_tensor_data = true;
    values_.origins().draw(values_.object(data.object).origin, values_.object(question.subject).origin);
    return answers_[question] = {data};
  }
  const Range bounds{question.what == "stride" ? ir::lowest(ir::Type::I64) : 0, ir::highest(ir::Type::I64)};
  return answers_[question] = {Number{algebra_.terms().unknown(name, ir::Type::I64, true, bounds)}};
}

}  // namespace kv::importer::host
