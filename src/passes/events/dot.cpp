#include <fmt/format.h>
#include <fmt/ranges.h>

#include "checker/ir/names.hpp"
#include "checker/ir/text.hpp"
#include "passes/events/graph.hpp"
#include "passes/listing/listing.hpp"

namespace kv::events {
namespace {

// Graphviz reads backslash sequences and HTML entities inside a quoted label.
std::string quoted_label(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c == '\n' ? "\\n" : c == '&' ? "&amp;" : std::string(1, c);
  }
  return out + "\"";
}

std::string_view style(Kind kind) {
  switch (kind) {
    case Kind::Entry:
    case Kind::Exit: return "shape=oval";
    case Kind::Branch:
    case Kind::Loop: return "shape=hexagon";
    case Kind::Allocate:
    case Kind::Free:
    case Kind::Materialize: return "style=dashed";
    case Kind::Read:
    case Kind::CopyRead: return "style=filled, fillcolor=lightblue";
    case Kind::Write:
    case Kind::Atomic:
    case Kind::CopyWrite: return "style=filled, fillcolor=lightsalmon";
    case Kind::Commit:
    case Kind::Wait:
    case Kind::Collective: return "style=rounded";
    case Kind::Sync:
    case Kind::WarpSync: return "style=\"filled,bold\", fillcolor=gold";
    case Kind::Before:
    case Kind::After: return "shape=point";
  }
  return "";
}

std::string edge_label(const Edge& edge) {
  std::vector<std::string_view> words;
  if (edge.outcome != Outcome::None)
    words.emplace_back(edge.outcome == Outcome::Yes ? "yes" : edge.outcome == Outcome::No ? "no" : "done");
  if (edge.jump) words.push_back(name(edge.jump->kind));
  return fmt::format("{}", fmt::join(words, ", "));
}

}  // namespace

std::string label(const ir::Kernel& kernel, const Event& event) {
  const auto cells = [&] { return event.operand ? ir::text(kernel, *event.operand) : ir::text(kernel, *event.place); };
  switch (event.kind) {
    case Kind::Entry: return "entry";
    case Kind::Exit: return "exit";
    case Kind::Read: return "read " + cells();
    case Kind::Write: return "write " + cells();
    case Kind::CopyRead: return "copy from " + cells();
    case Kind::CopyWrite: return "copy to " + cells();
    default: break;
  }
  const bool ends_scope = event.kind == Kind::Free && event.stmt->kind == ir::StmtKind::Allocate;
  return ends_scope ? "end of " + kernel.symbols[event.symbol].name : listing::statement_text(kernel, *event.stmt);
}

std::string dot(const ir::Kernel& kernel) {
  const Graph graph(kernel);
  std::string out = fmt::format("digraph {} {{\n  node [shape=box, fontname=monospace];\n", quoted_label(kernel.name));
  for (EventId id = 0; id < graph.events().size(); ++id) {
    const Event& event = graph.events()[id];
    std::string text = label(kernel, event);
    if (event.span.line > 0) text += fmt::format("\n{}:{}", kernel.files[event.span.file], event.span.line);
    out += fmt::format("  e{} [label={}, {}];\n", id, quoted_label(text), style(event.kind));
  }
  for (const Edge& edge : graph.edges()) {
    std::vector<std::string> attributes;
    if (const std::string text = edge_label(edge); !text.empty()) attributes.push_back("label=" + quoted_label(text));
    if (edge.back) attributes.emplace_back("style=dashed, constraint=false");
    out += fmt::format("  e{} -> e{}", edge.from, edge.to);
    out += attributes.empty() ? ";\n" : fmt::format(" [{}];\n", fmt::join(attributes, ", "));
  }
  return out + "}\n";
}

}  // namespace kv::events
