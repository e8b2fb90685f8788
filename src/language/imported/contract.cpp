#include "language/imported/contract.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "checker/ir/names.hpp"
#include "language/imported/binding.hpp"
#include "language/imported/marked_text.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/rewrite/mutator.hpp"

namespace kv::imported {
namespace {

using OriginKind = lifted::Origin::Kind;

// A parameter that stands for the dynamic shared memory, so that its extents can name sizes too.
constexpr std::string_view kSharedParameter = "dynamic_shared_memory";

std::optional<ir::Type> named_type(const std::string& word) {
  const auto found = std::ranges::find(ir::kTypeNames, word);
  if (found == ir::kTypeNames.end() || word == "exact") return std::nullopt;
  return static_cast<ir::Type>(found - ir::kTypeNames.begin());
}

int64_t element_bytes(const lifted::Origin& origin, const Extents& extents) {
  const std::optional<ir::Type> stated = named_type(extents.type);
  if (stated && origin.kind == OriginKind::Argument && origin.element_type &&
      ir::bytes(*stated) != origin.element_bytes && origin.element_bytes > 1) {
    throw InputError{fmt::format("`{}` holds `{}`, not {}", origin.name, origin.element_spelling, extents.type),
                     extents.span, ""};
  }
  const int64_t size = stated ? ir::bytes(*stated) : origin.element_bytes;
  if (size <= 0) throw InputError{fmt::format("`{}` needs a type such as f32", origin.name), extents.span, ""};
  return size;
}

std::string extent_parameter(std::string_view extent) {
  std::string name(extent);
  std::ranges::replace(name, '.', '_');
  return name + "_of_launch";
}

// From the symbols and places of the compiled text to those of the kernel and the comment.
class Graft : public rewrite::Mutator {
 public:
  Graft(const ir::Kernel& header, const SourceMap& map, const ir::Span& fallback, ir::Kernel& kernel)
      : header_(header), map_(map), fallback_(fallback) {
    for (const ir::Symbol& each : header.symbols) {
      const auto own = std::ranges::find_if(kernel.symbols, [&](const ir::Symbol& other) {
        return other.space == each.space && other.name == each.name;
      });
      if (each.space == ir::Space::Size || each.space == ir::Space::Bound) {
        ir::Symbol added = each;
        added.span = map.source_of(each.span, fallback);
        ids_.push_back(add_symbol(kernel, std::move(added)));
      } else {
        ids_.push_back(own == kernel.symbols.end() ? -1 : static_cast<ir::SymbolId>(own - kernel.symbols.begin()));
      }
    }
  }

  ir::SymbolId symbol(ir::SymbolId id) override { return ids_[id]; }

  ir::Expr expr(const ir::Expr& old) override {
    ir::Expr result = Mutator::expr(old);
    if (old.symbol >= 0 && result.symbol < 0) {
      const auto index = std::ranges::find(kLaunchExtents, header_.symbols[old.symbol].name, extent_parameter) -
                         kLaunchExtents.begin();
      result = {.op = index < 3 ? ir::Op::GridDim : ir::Op::BlockDim, .value = index % 3};
    }
    result.span = map_.source_of(old.span, fallback_);
    return result;
  }

  std::vector<ir::Clause> clauses(std::vector<ir::Clause> all) {
    for (ir::Clause& clause : all) clause.condition = expr(clause.condition);
    return all;
  }

  Dimensions dimensions(const Dimensions& old) { return {expr(old[0]), expr(old[1]), expr(old[2])}; }

  std::vector<ir::Expr> shape(std::string_view buffer) {
    return exprs(std::ranges::find(header_.symbols, buffer, &ir::Symbol::name)->shape);
  }

  ir::Expr bytes(std::string_view buffer, int64_t element) {
    return combined(ir::Op::Multiply, shape(buffer)[0], number(element));
  }

 private:
  const ir::Kernel& header_;
  const SourceMap& map_;
  ir::Span fallback_;
  std::vector<ir::SymbolId> ids_;
};

class ContractCompiler {
 public:
  explicit ContractCompiler(const Kernel& source) : lifted_(source.lifted), comment_(source.comment) {
    comment_.spellings = lifted_.constants;
    for (const ir::Setting& setting : lifted_.kernel.settings) comment_.spellings[setting.name] = setting.value;
    for (const auto& [id, origin] : lifted_.origins) {
      const ir::Symbol& symbol = lifted_.kernel.symbols[id];
      if (origin.kind == OriginKind::DynamicShared) dynamic_ = &origin;
      if (origin.kind == OriginKind::TensorMap) buffers_[origin.name] = id;
      const bool is_variable = origin.kind == OriginKind::Variable && symbol.space == ir::Space::Buffer;
      // A parameter hides a variable.
      if (origin.kind != OriginKind::Argument && (!is_variable || buffers_.contains(origin.name))) continue;
      comment_.spellings[origin.name] = symbol.name;
      if (symbol.space == ir::Space::Buffer && !is_map(origin.name)) buffers_[origin.name] = id;
    }
    for (const std::string_view extent : kLaunchExtents)
      comment_.spellings[std::string(extent)] = extent_parameter(extent);
  }

  Contract compile(ir::Kernel& kernel) {
    const SourceMap map(header_text());
    if (contract_.obstacle) return std::move(contract_);
    const ir::Span& place = lifted_.kernel.span;
    frontend::Compilation compiled = frontend::compile("contract", map.text(), {.target = lifted_.kernel.target});
    if (!compiled.errors.empty()) {
      InputError& error = compiled.errors.front();
      throw InputError{error.message, map.source_of(error.span, place), error.hint};
    }
    const ir::Kernel& header = compiled.kernels.at(0);
    Graft graft(header, map, place, kernel);
    for (const auto& [name, extents] : comment_.buffers) {
      const ir::SymbolId id = buffers_.at(name);
      const ir::Symbol& declared = *std::ranges::find(header.symbols, kernel.symbols[id].name, &ir::Symbol::name);
      StatedMemory& stated = contract_.buffers[id] = {.direction = declared.direction, .span = extents.span};
      const lifted::Origin& origin = lifted_.origins.at(id);
      if (origin.kind == OriginKind::Argument)
        stated.bytes = graft.bytes(declared.name, element_bytes(origin, extents));
      if (origin.kind == OriginKind::TensorMap) contract_.maps[id] = stated_map(graft, declared.name, extents);
    }
    if (!comment_.cluster.empty()) contract_.cluster = header.cluster;
    if (comment_.shared && dynamic_ != nullptr) {
      contract_.shared = {.bytes = graft.bytes(kSharedParameter, element_bytes(*dynamic_, *comment_.shared)),
                          .span = comment_.shared->span};
    }
    contract_.preconditions = graft.clauses(header.preconditions);
    contract_.postconditions = graft.clauses(header.postconditions);
    if (!comment_.grid.empty()) contract_.grid = graft.dimensions(header.grid);
    if (!comment_.block.empty()) contract_.block = graft.dimensions(header.block);
    return std::move(contract_);
  }

 private:
  bool is_map(const std::string& name) const {
    return buffers_.contains(name) && lifted_.origins.at(buffers_.at(name)).kind == OriginKind::TensorMap;
  }

  std::string listed(const std::vector<Words>& parts) const {
    std::vector<std::string> texts;
    texts.reserve(parts.size());
    for (const Words& part : parts) texts.push_back(comment_.text(part));
    return fmt::to_string(fmt::join(texts, ", "));
  }

  // Each option becomes the shape of one more parameter.
  std::string map_declaration(const std::string& name, const Extents& extents) const {
    const auto count_of = [&](const std::string& option, size_t otherwise) {
      return extents.options.contains(option) ? extents.options.at(option).size() : otherwise;
    };
    const ir::Symbol& tensor = lifted_.kernel.symbols[buffers_.at(name)];
    const size_t rank = tensor.shape.size();
    if (!named_type(extents.type) || extents.shape.size() != rank || count_of("box", 0) != rank ||
        count_of("stride", rank) != rank || count_of("swizzle", 1) != 1) {
      throw InputError{fmt::format("`{}` is a tensor map of rank {}, and needs a type, extents and a box", name, rank),
                       extents.span, fmt::format("write as in `in {}: f16[M, K] box(128, 64) swizzle(128)`", name)};
    }
    if (comment_.reads(name))
      throw InputError{fmt::format("a clause cannot read the tensor map `{}`", name), extents.span, ""};
    std::string text = fmt::format("{} {}: u8[{}]", extents.direction, tensor.name, listed(extents.shape));
    for (const auto& [option, values] : extents.options)
      text += fmt::format(", in {}_of_{}: u8[{}]", option, tensor.name, listed(values));
    return marked(text, extents.span);
  }

  static TensorMap stated_map(Graft& graft, const std::string& name, const Extents& extents) {
    constexpr int kLongestSide = 256;
    const auto option = [&](const std::string& word) {
      return extents.options.contains(word) ? graft.shape(word + "_of_" + name) : std::vector<ir::Expr>();
    };
    const auto need = [&](bool holds, const char* rule) {
      if (!holds) throw InputError{rule, extents.span, ""};
    };
    TensorMap map{.extents = graft.shape(name),
                  .element_bytes = ir::bytes(named_type(extents.type).value_or(ir::Type::U8))};
    for (const ir::Expr& side : option("box")) {
      need(rewrite::is_constant(side) && side.value >= 1 && side.value <= kLongestSide,
           "the sides of a box are constants from 1 to 256");
      map.box.push_back(side.value.get_si());
    }
    for (const ir::Expr& bytes : option("swizzle")) {
      need(rewrite::is_constant(bytes, 32) || rewrite::is_constant(bytes, 64) || rewrite::is_constant(bytes, 128),
           "a swizzle has 32, 64 or 128 bytes");
      map.swizzle = static_cast<int>(bytes.value.get_si());
    }
    const std::vector<ir::Expr> strides = option("stride");
    need(strides.empty() || rewrite::is_constant(strides.back(), 1), "the last stride of a tensor map is 1");
    ir::Expr dense = number(1);
    map.strides.resize(map.extents.size() - 1);
    for (size_t i = map.strides.size(); i-- > 0;) {
      dense = combined(ir::Op::Multiply, map.extents[i + 1], dense);
      map.strides[i] = combined(ir::Op::Multiply, strides.empty() ? dense : strides[i], number(map.element_bytes));
    }
    return map;
  }

  std::string stated_buffer(const std::string& name, const Extents& extents, const std::set<ir::SymbolId>& written) {
    const auto found = buffers_.find(name);
    if (found == buffers_.end()) {
      throw InputError{fmt::format("`{}` has no pointer parameter `{}`", lifted_.kernel.name, name), extents.span, ""};
    }
    if (extents.direction == "in" && written.contains(found->second)) {
      throw InputError{fmt::format("`{}` is declared `in`, but the kernel writes it", name), extents.span,
                       "declare it `inout` or `out`"};
    }
    if (is_map(name)) return map_declaration(name, extents);
    if (!extents.options.empty()) {
      throw InputError{fmt::format("`{}` is for a tensor map, and the kernel does not use `{}` as one",
                                   extents.options.begin()->first, name),
                       extents.span, ""};
    }
    const ir::Symbol& buffer = lifted_.kernel.symbols[found->second];
    const lifted::Origin& origin = lifted_.origins.at(found->second);
    if (origin.kind != OriginKind::Argument) return marked(own_declaration(buffer, extents.direction), extents.span);
    const ir::Type element = named_type(extents.type).value_or(origin.element_type.value_or(buffer.type));
    const bool is_recast = element_bytes(origin, extents) != ir::bytes(buffer.type) || element != buffer.type;
    if (is_recast) refuse_clauses_on(name, buffer, extents.span);
    return marked(fmt::format("{} {}: {}[{}]", extents.direction, buffer.name, ir::name(buffer.type),
                              comment_.element_count(extents)),
                  extents.span);
  }

  void refuse_clauses_on(const std::string& name, const ir::Symbol& buffer, const ir::Span& span) {
    if (!comment_.reads(name)) return;
    contract_.obstacle =
        obstacle_at(span, fmt::format("a clause reads `{}`, which the kernel uses as {}", name, ir::name(buffer.type)));
  }

  static std::string own_declaration(const ir::Symbol& buffer, std::string_view direction) {
    std::vector<std::string> extents;
    for (const ir::Expr& extent : buffer.shape) extents.push_back(extent.value.get_str());
    return fmt::format("{} {}: {}[{}]", direction, buffer.name, ir::name(buffer.type), fmt::join(extents, ", "));
  }

  std::vector<std::string> parameters() {
    std::vector<std::string> all;
    const std::set<ir::SymbolId> written = changed_symbols(lifted_.kernel, lifted_.kernel.body);
    for (const auto& [name, extents] : comment_.buffers) all.push_back(stated_buffer(name, extents, written));
    for (const auto& [name, id] : buffers_) {
      if (comment_.buffers.contains(name) || !comment_.names.contains(name)) continue;
      const ir::Symbol& buffer = lifted_.kernel.symbols[id];
      if (lifted_.origins.at(id).element_type != buffer.type) refuse_clauses_on(name, buffer, buffer.span);
      all.push_back(own_declaration(buffer, ir::name(buffer.direction)));
    }
    for (const ir::Symbol& symbol : lifted_.kernel.symbols) {
      if (symbol.space == ir::Space::Scalar) all.push_back(fmt::format("{}: {}", symbol.name, ir::name(symbol.type)));
    }
    for (const std::string_view extent : kLaunchExtents) all.push_back(extent_parameter(extent) + ": i32");
    if (const std::optional<Extents>& shared = comment_.shared) {
      all.push_back(
          marked(fmt::format("in {}: u8[{}]", kSharedParameter, comment_.element_count(*shared)), shared->span));
    }
    return all;
  }

  std::string launch_clause(std::string_view keyword, const std::vector<Words>& extents) const {
    std::vector<std::string> texts;
    for (const Words& extent : extents) {
      for (const Word& word : extent) {
        if (std::ranges::count(kLaunchExtents, word.text) == 0) continue;
        throw InputError{fmt::format("`{}` cannot depend on `{}`", keyword, word.text), word.span, ""};
      }
      texts.push_back(comment_.text(extent));
    }
    if (texts.empty()) return fmt::format("{}(1)", keyword);
    return marked(fmt::format("{}({})", keyword, fmt::join(texts, ", ")), extents.back().back().span);
  }

  std::string header_text() {
    const std::vector<std::string> declared = parameters();
    std::vector<std::string> clauses;
    for (const Words& clause : comment_.clauses) clauses.push_back(comment_.text(clause));
    clauses.push_back(launch_clause("grid", comment_.grid));
    clauses.push_back(launch_clause("block", comment_.block));
    if (!comment_.cluster.empty()) clauses.push_back(launch_clause("cluster", comment_.cluster));
    return fmt::format("kernel contract_of_the_kernel(\n{})\n{}\n{{}}\n", fmt::join(declared, ",\n"),
                       fmt::join(clauses, "\n"));
  }

  const lifted::Kernel& lifted_;
  Comment comment_;
  std::map<std::string, ir::SymbolId> buffers_;  // by their names in the source
  const lifted::Origin* dynamic_ = nullptr;
  Contract contract_;
};

}  // namespace

Contract compile_contract(const Kernel& source, ir::Kernel& kernel) {
  return source.comment.empty() ? Contract{} : ContractCompiler(source).compile(kernel);
}

}  // namespace kv::imported
