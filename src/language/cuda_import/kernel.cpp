// A kernel's passes, its parameters and its contract.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "language/cuda_import/marked_text.hpp"
#include "language/cuda_import/translator.hpp"

namespace kv::cuda_import {
namespace {

constexpr int kMostPasses = 64;
constexpr std::string_view kAxes = "xyz";
// The extent of a buffer that has none. Its bytes exceed any GPU's memory, and stay within the contract's limit.
constexpr int64_t kUnstatedExtent = int64_t{1} << 44;

std::optional<ir::Type> named_type(const std::string& word) {
  const auto found = std::ranges::find(ir::kTypeNames, word);
  if (found == ir::kTypeNames.end() || word == "exact") return std::nullopt;
  return static_cast<ir::Type>(found - ir::kTypeNames.begin());
}

int64_t element_bytes(const Object& object, const Extents& extents) {
  CType element = object.type;
  while (element.is_array()) element = element.element();
  const std::optional<ir::Type> stated = named_type(extents.type);
  if (stated && object.is_parameter && element.scalar() && ir::bytes(*stated) != element.size() && element.size() > 1) {
    throw InputError{fmt::format("`{}` holds `{}`, not {}", object.name, element.spelling(), extents.type),
                     extents.span, ""};
  }
  const int64_t size = stated ? ir::bytes(*stated) : element.is_void() ? -1 : element.size();
  if (size <= 0) throw InputError{fmt::format("`{}` needs a type such as f32", object.name), extents.span, ""};
  return size;
}

}  // namespace

Translator::Translator(Unit& unit, const Instance& instance, const std::map<std::string, std::string>& constants,
                       const ir::Target& target, const Options& options)
    : unit_(unit), instance_(instance), target_(target), options_(options), contract_(instance.contract) {
  contract_.spellings = constants;
  for (const ir::Setting& setting : instance.settings) contract_.spellings[setting.name] = setting.value;
  for (const Node& each : instance.function.arguments()) contract_.spellings.erase(each.name());
  grid_ = launch_clause(options.grid, contract_.grid);
  block_ = launch_clause(options.block, contract_.block);
}

void Translator::translate(Kernel& kernel) {
  for (int pass = 0; pass < kMostPasses; ++pass) {
    try {
      run_pass();
    } catch (Unsupported& reason) {
      if (repeat_) continue;
      if (reason.span.line == 0) reason.span = here_;
      throw;
    }
    if (!repeat_) return assemble_text(kernel);
  }
  throw Unsupported{"pointers and variables that depend on each other too deeply", instance_.span};
}

void Translator::run_pass() {
  repeat_ = in_condition_ = has_returned_ = has_fence_ = false;
  lines_ = prologue_ = preconditions_ = {};
  parameters_.clear();
  names_.clear();
  copies_.clear();
  statics_.clear();
  exits_.clear();
  set_.clear();
  variables_in_scope_.clear();
  hint_start_.reset();
  depth_ = loops_ = serial_ = calls_ = 0;
  work_ = 0;
  here_ = instance_.span;
  const Node& function = instance_.function;
  frames_ = {Frame{.function = function}};
  unit_.require_intact(function, here_);
  for (const ir::Setting& setting : instance_.settings) unit_.require_intact(setting.value, here_);
  if (!function.body()) refuse("a kernel with no body");
  enter(Exit::Kind::Kernel);
  const std::vector<Node> declared = function.arguments();
  for (unsigned i = 0; i < declared.size(); ++i) {
    const At at(*this, declared[i]);
    const CType type = CType::of(clang().getArgType(function.type().raw, i));
    const std::string name = declared[i].name().empty() ? fmt::format("unnamed_{}", i) : declared[i].name();
    const Value value = parameter(type, name);
    frames_.back().variables[unit_.identify(declared[i].canonical())] =
        type.is_reference() ? value : declare(object_for(declared[i], ""), type, name, value);
  }
  statement(function.body());
  if (options_.checks(Property::Coverage)) keep_tails_of_outputs();
}

// Cells wider than the contract's elements would round the last elements away, and with them the duty to write them.
void Translator::keep_tails_of_outputs() {
  for (Object* object : memories_) {
    const auto stated = contract_.buffers.find(object->name);
    Part& part = object->parts[0];
    if (stated == contract_.buffers.end() || stated->second.direction != "out" || part.bytes >= 0) continue;
    const int64_t width = std::gcd(element_bytes(*object, stated->second), ir::bytes(part.cell));
    if (width < ir::bytes(part.cell)) choose_cell(part, unsigned_type(width));
  }
}

Value Translator::parameter(const CType& type, const std::string& name) {
  const auto buffer = [&](const std::string& stem, const CType& element) {
    if (element.is_function()) refuse("a function pointer");
    Object& object = memory("parameter " + stem, Object::Space::Buffer, stem, element);
    object.is_parameter = true;
    object.parts[0].bytes = -1;
    object.parts[0].shape.clear();
    contract_.spellings[stem] = object.parts[0].name;
    parameters_.emplace_back("", &object);
    return Address{{&object}};
  };
  if (type.is_reference()) return Value::place(type.pointee(), buffer(name, type.pointee()));
  std::vector<Value> values;
  for (const Leaf& leaf : leaves_of(type)) {
    const std::string stem = name + leaf.suffix;
    if (!leaf.number) {
      values.push_back(Value::pointer(leaf.type.pointee(), buffer(stem, leaf.type.pointee())));
      continue;
    }
    const std::string key = fmt::format("{} {}", name, leaf.offset);
    if (!parameter_names_.contains(key)) parameter_names_[key] = lasting_name(stem);
    const std::string& spelling = contract_.spellings[stem] = parameter_names_[key];
    parameters_.emplace_back(marked(fmt::format("{}: {}", spelling, ir::name(*leaf.number)), here_), nullptr);
    Scalar number = variable(*leaf.number, spelling);
    number.stable = number.contractual = true;
    if (const auto fixed = fixed_.find(spelling); fixed != fixed_.end()) {
      preconditions_.push_back(marked(fmt::format("requires {} == {}", spelling, fixed->second.get_str()), here_));
      number = literal(number.type, fixed->second);
    }
    values.push_back(Value::of(number));
  }
  return type.is_record() ? Value::aggregate(type, values) : values.at(0);
}

Value Translator::launch_variable(const std::string& name, const CType& type) {
  const bool is_grid = name == "blockIdx" || name == "gridDim", is_index = name.ends_with("Idx");
  const std::vector<std::string>& extents = is_grid ? grid_ : block_;
  std::vector<Value> axes;
  for (size_t axis = 0; axis < 3; ++axis) {
    const std::string text = axis < extents.size() ? unmarked(extents[axis]) : extents.empty() ? "" : "1";
    const int64_t limit = (is_grid ? ir::kMaxGrid : ir::kMaxBlock)[axis];
    int64_t extent = 0;
    const bool is_known =
        std::from_chars(text.data(), text.data() + text.size(), extent).ptr == text.data() + text.size() &&
        extent >= 1 && extent <= limit;
    Scalar number = variable(ir::Type::I32, fmt::format("{}.{}", name, kAxes[axis]));
    number.stable = true;
    number.low = is_index ? 0 : is_known ? extent : 1;
    number.high = (is_known ? extent : limit) - (is_index ? 1 : 0);
    if (number.low == number.high) number = literal(ir::Type::I32, number.low);
    axes.push_back(Value::of(convert(number, ir::Type::U32)));
  }
  return Value::aggregate(type, axes);
}

std::vector<std::string> Translator::launch_clause(const std::vector<int64_t>& option,
                                                   const std::vector<Words>& stated) const {
  std::vector<std::string> extents;
  for (size_t i = 0; i < (option.empty() ? stated.size() : option.size()); ++i) {
    extents.push_back(option.empty() ? contract_.text(stated[i]) : std::to_string(option[i]));
  }
  return extents;
}

// A guess with as many axes as the kernel reads.
std::vector<std::string> Translator::drafted_clause(const std::string& index, const std::string& extent) const {
  size_t axes = 1;
  for (const std::string& line : lines_) {
    for (size_t axis = axes; axis < 3; ++axis) {
      const auto reads = [&](const std::string& name) {
        return line.find(fmt::format("{}.{}", name, kAxes[axis])) != std::string::npos;
      };
      if (reads(index) || reads(extent)) axes = axis + 1;
    }
  }
  const std::array<std::string, 3> by_axes = {"256", "16", "8"};
  std::vector<std::string> extents(axes, index == "blockIdx" ? "4" : by_axes[axes - 1]);
  return extents;
}

std::string Translator::cell_count(const Object& object, const Extents& extents) const {
  const Part& part = object.parts[0];
  const int64_t size = element_bytes(object, extents), cell = ir::bytes(part.cell);
  if (contract_.reads(object.name) && (size != cell || named_type(extents.type).value_or(part.cell) != part.cell)) {
    throw Unsupported{
        fmt::format("a clause that reads `{}`, which the kernel uses as {}", object.name, name(part.cell)),
        extents.span};
  }
  std::string count = contract_.element_count(extents);
  if (size == cell) return count;
  return size % cell == 0 ? fmt::format("({}) * {}", count, size / cell)
                          : fmt::format("({}) * {} / {}", count, size, cell);
}

std::string Translator::buffer_declaration(const Object& buffer, Caveats& caveats) const {
  const Part& part = buffer.parts[0];
  std::string direction = part.written ? "inout" : "in", extents;
  ir::Span span = buffer.span;
  if (const auto stated = contract_.buffers.find(buffer.name); stated != contract_.buffers.end()) {
    span = stated->second.span;
    if (stated->second.direction == "in" && part.written) {
      throw InputError{fmt::format("`{}` is declared `in`, but the kernel writes it", buffer.name), span,
                       "declare it `inout` or `out`"};
    }
    direction = stated->second.direction;
    if (part.bytes < 0) extents = cell_count(buffer, stated->second);
  }
  if (part.bytes >= 0) {
    extents = part.shape.empty() ? std::to_string(part.bytes / ir::bytes(part.cell))
                                 : fmt::format("{}", fmt::join(part.shape, ", "));
  }
  if (extents.empty() && part.accessed) {
    caveats.unsized.push_back(part.name);
    caveats.missing_clauses += fmt::format(" {} {}: {}[...]", direction, buffer.name, name(part.cell));
  }
  if (extents.empty() && part.accessed && options_.drafts_extents) extents = part.name + "_SIZE";
  if (extents.empty()) extents = part.accessed ? std::to_string(kUnstatedExtent) : "0";
  return marked(fmt::format("{} {}: {}[{}]", direction, part.name, name(part.cell), extents), span);
}

// C++ gives each of them one place for the whole launch, wherever it is declared.
Translator::Lines Translator::slot_declarations(Caveats& caveats) const {
  constexpr int64_t kPadding = 128;
  int64_t free_bytes = target_.shared_bytes - kPadding;
  for (const Object* slot : memories_) {
    if (slot->space == Object::Space::Slot && slot->parts[0].bytes > 0) free_bytes -= slot->parts[0].bytes + kPadding;
  }
  Lines lines;
  for (const Object* slot : memories_) {
    const Part& part = slot->parts[0];
    if (slot->space != Object::Space::Slot || !part.accessed) continue;
    const int64_t bytes = part.bytes < 0 ? std::max(free_bytes, kPadding) : part.bytes;
    std::string extents = part.shape.empty() ? std::to_string(bytes / ir::bytes(part.cell))
                                             : fmt::format("{}", fmt::join(part.shape, ", "));
    if (part.bytes < 0 && contract_.shared) {
      extents = cell_count(*slot, *contract_.shared);
    } else if (part.bytes < 0) {
      caveats.unsized.push_back(part.name);
      caveats.missing_clauses += fmt::format(" shared {}: {}[...]", slot->name, name(part.cell));
    }
    lines.push_back(marked(fmt::format("shared {}: {}[{}];", part.name, name(part.cell), extents), slot->span));
  }
  return lines;
}

void Translator::assemble_text(Kernel& kernel) {
  Caveats& caveats = kernel.caveats;
  for (const Object* object : memories_) {
    const bool is_global = object->space == Object::Space::Buffer && !object->is_parameter;
    if (is_global && object->parts[0].accessed) parameters_.emplace_back("", object);
    if (!object->null_name.empty()) parameters_.emplace_back(object->null_name + ": bool", nullptr);
  }
  if (!arbitrary_name_.empty()) parameters_.emplace_back(arbitrary_name_ + ": f64", nullptr);
  for (const auto& entry : contract_.buffers) {
    const auto is_it = [&](const Object* object) {
      return object->space == Object::Space::Buffer && object->name == entry.first;
    };
    if (std::ranges::any_of(memories_, is_it)) continue;
    throw InputError{fmt::format("`{}` has no pointer parameter `{}`", instance_.name, entry.first), entry.second.span,
                     ""};
  }
  std::vector<std::string> parameters;
  parameters.reserve(parameters_.size());
  for (const auto& [scalar, buffer] : parameters_)
    parameters.push_back(buffer ? buffer_declaration(*buffer, caveats) : scalar);
  Lines body = slot_declarations(caveats);
  body.insert(body.end(), prologue_.begin(), prologue_.end());
  body.insert(body.end(), lines_.begin(), lines_.end());

  Lines clauses;
  for (const Words& clause : contract_.clauses) clauses.push_back(contract_.text(clause));
  clauses.insert(clauses.end(), preconditions_.begin(), preconditions_.end());
  const auto grid =
      grid_.empty() ? drafted_clause("blockIdx", "gridDim") : launch_clause(options_.grid, contract_.grid);
  const auto threads =
      block_.empty() ? drafted_clause("threadIdx", "blockDim") : launch_clause(options_.block, contract_.block);
  clauses.push_back(fmt::format("grid({}){}", fmt::join(grid, ", "), grid_.empty() ? "  // a draft" : ""));
  clauses.push_back(fmt::format("block({}){}", fmt::join(threads, ", "), block_.empty() ? "  // a draft" : ""));
  if (grid_.empty() || block_.empty()) {
    caveats.obstacle = {
        .kind = Diagnostic::Kind::Unknown,
        .code = Cause::Contract,
        .message = fmt::format("nothing says how `{}` is launched", instance_.name),
        .labels = {{instance_.span, ""}},
        .help = unmarked(fmt::format("give its launch, as in `--grid {} --block {}`, or above the kernel as in\n// "
                                     "kverify:{} grid({}) block({})",
                                     fmt::join(grid, ","), fmt::join(threads, ","), caveats.missing_clauses,
                                     fmt::join(grid, ", "), fmt::join(threads, ", ")))};
  }
  caveats.has_arbitrary_values = !arbitrary_name_.empty();
  caveats.orders_by_fences =
      has_fence_ && std::ranges::any_of(memories_, [](const Object* object) { return object->parts[0].atomic; });

  std::string title = instance_.name;
  for (const ir::Setting& setting : instance_.settings) title.append("_").append(setting.value);
  lasting_names_.clear();
  kernel.text = fmt::format("kernel {}(", lasting_name(title));
  if (!parameters.empty()) kernel.text += fmt::format("\n    {}", fmt::join(parameters, ",\n    "));
  kernel.text += fmt::format(")\n  {}\n{{\n", fmt::join(clauses, "\n  "));
  for (const std::string& line : body) kernel.text += fmt::format("  {}\n", line);
  kernel.text += "}\n";
}

}  // namespace kv::cuda_import
