#include "driver/fixes/cuda_contract.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "checker/ir/names.hpp"
#include "driver/fixes/extents.hpp"
#include "execute/interpreter/steering.hpp"
#include "refute/counterexample/equations.hpp"

namespace kv::fixes {
namespace {

const lifted::Origin* origin_of(const lifted::Kernel& kernel, const ir::Symbol& symbol) {
  for (const auto& [id, origin] : kernel.origins) {
    const ir::Symbol& own = kernel.kernel.symbols[id];
    if (own.name == symbol.name && own.space == symbol.space) return &origin;
  }
  return nullptr;
}

void note_if_constant(const lifted::HostExpr& value, Term& term) {
  if (value.op == ir::Op::Constant) term.fixed.push_back(value.value);
}

void add_launch_terms(const imported::Kernel& kernel, const ir::Kernel& bound, std::vector<Term>& terms) {
  const counterexample::Equations equations(bound);
  for (const bool is_grid : {true, false}) {
    for (size_t axis = 0; axis < 3; ++axis) {
      const ir::Expr& extent = (is_grid ? bound.grid : bound.block)[axis];
      if (interpreter::symbols_in(equations.expanded(extent)).empty()) continue;
      Term term{fmt::format("{}.{}", is_grid ? "gridDim" : "blockDim", "xyz"[axis]),
                is_grid ? Term::Kind::GridExtent : Term::Kind::BlockExtent, extent};
      for (const lifted::Launch& launch : kernel.lifted.launches)
        note_if_constant((is_grid ? launch.grid : launch.block)[axis], term);
      terms.push_back(std::move(term));
    }
  }
}

// The instances of a template share their comment, so it names the template's parameter.
std::string element_name(const lifted::Kernel& kernel, const lifted::Origin& origin, ir::Type cell) {
  if (origin.element_bytes <= 0) return std::string(ir::name(cell));
  std::string number = origin.element_type ? std::string(ir::name(*origin.element_type)) : "";
  for (const ir::Setting& setting : kernel.kernel.settings) {
    if (setting.value == number || setting.value == origin.element_spelling) return setting.name;
  }
  if (origin.element_type) return number;
  const std::string& spelling = origin.element_spelling;
  const std::string last = spelling.substr(spelling.substr(0, spelling.find('<')).find_last_of(": ") + 1);
  return last.empty() || last[0] == '<' ? "element" : last.substr(0, last.find('<'));
}

std::string spelt(const imported::Words& words) {
  std::string text;
  for (const imported::Word& word : words) text += word.text + " ";
  return text;
}

}  // namespace

std::vector<Term> terms_of(const imported::Kernel& kernel, const imported::Bound& bound) {
  std::vector<Term> terms;
  for (ir::SymbolId id = 0; id < std::ssize(bound.kernel.symbols); ++id) {
    const ir::Symbol& symbol = bound.kernel.symbols[id];
    const lifted::Origin* origin = symbol.space == ir::Space::Scalar ? origin_of(kernel.lifted, symbol) : nullptr;
    const bool is_parameter = origin != nullptr && origin->kind == lifted::Origin::Kind::Argument;
    if (!is_parameter && symbol.space != ir::Space::Size) continue;
    std::optional<Term> term = term_for(bound.kernel, id, is_parameter ? origin->name : symbol.name);
    if (!term) continue;
    for (const lifted::Launch& launch : kernel.lifted.launches) {
      if (is_parameter && launch.numbers.contains(origin->position))
        note_if_constant(launch.numbers.at(origin->position), *term);
    }
    terms.push_back(std::move(*term));
  }
  add_launch_terms(kernel, bound.kernel, terms);
  return terms;
}

std::optional<std::string> missing_extents(const imported::Kernel& kernel, const imported::Bound& bound,
                                           const pipeline::Options& options) {
  std::map<ir::SymbolId, mpq_class> cells;
  for (ir::SymbolId id = 0; id < std::ssize(bound.kernel.symbols); ++id) {
    const ir::Symbol& symbol = bound.kernel.symbols[id];
    if (symbol.space != ir::Space::Buffer && symbol.space != ir::Space::Slot) continue;
    if (std::ranges::count(bound.unsized, symbol.name) == 0) continue;
    const lifted::Origin* origin = origin_of(kernel.lifted, symbol);
    if (origin == nullptr || origin->kind == lifted::Origin::Kind::Indirect) return std::nullopt;
    cells[id] = origin->element_bytes > 0 ? mpq_class(mpq_class(origin->element_bytes) / ir::bytes(symbol.type)) : 1;
  }
  const auto formulas = guess_extents(bound.kernel, terms_of(kernel, bound), cells, options);
  if (!formulas) return std::nullopt;
  std::vector<std::string> items;
  for (const auto& [id, formula] : *formulas) {
    const ir::Symbol& symbol = bound.kernel.symbols[id];
    const lifted::Origin& origin = *origin_of(kernel.lifted, symbol);
    const char* role = symbol.space == ir::Space::Slot         ? "shared"
                       : symbol.direction == ir::Direction::In ? "in"
                                                               : "inout";
    items.push_back(
        fmt::format("{} {}: {}[{}]", role, origin.name, element_name(kernel.lifted, origin, symbol.type), formula));
  }
  return fmt::to_string(fmt::join(items, ", "));
}

std::optional<TextEdit> comment_edit(const Sources& sources, const imported::Kernel& kernel,
                                     const std::vector<std::string>& items) {
  ir::Span name = kernel.lifted.kernel.span;
  if (name.line == 0) return std::nullopt;
  SourceFile source = sources.at(name.file);
  const int first_line = kernel.lifted.first_line > 0 ? kernel.lifted.first_line : name.line;
  const int line = kernel.comment.empty() ? first_line : kernel.comment.back().span.line + 1;
  // In a macro's definition, a comment would end it.
  if (line > 1 && source.line(line - 1).ends_with('\\')) return std::nullopt;
  const std::string_view model = source.line(kernel.comment.empty() ? line : line - 1);
  TextEdit edit{{name.file, line, 1, 0}, ""};
  std::string expected = spelt(kernel.comment);
  for (const std::string& item : items) {
    edit.text += fmt::format("{}// kverify: {}\n", model.substr(0, model.find_first_not_of(" \t")), item);
    expected += spelt(imported::words_of(item, name));
  }
  source.text = apply_edits(source, {edit});
  const auto added = static_cast<int>(items.size());
  name.line += added;
  const bool is_read = spelt(imported::comment_words(source, first_line + added, name)) == expected;
  return is_read ? std::optional(edit) : std::nullopt;
}

}  // namespace kv::fixes
