#include <fmt/format.h>
#include <fmt/ranges.h>

#include "passes/events/graph.hpp"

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
  }
  return "";
}

}  // namespace

std::string dot(const ir::Kernel& kernel) {
  const Graph graph(kernel);
  std::string out = fmt::format("digraph {} {{\n  node [shape=box, fontname=monospace];\n", quoted_label(kernel.name));
  for (EventId id = 0; id < graph.events().size(); ++id) {
    const Event& event = graph.events()[id];
    std::string label = event.label;
    if (event.span.line > 0) label += fmt::format("\n{}:{}", kernel.files[event.span.file], event.span.line);
    out += fmt::format("  e{} [label={}, {}];\n", id, quoted_label(label), style(event.kind));
  }
  for (const Edge& edge : graph.edges()) {
    std::vector<std::string> attributes;
    if (!edge.label.empty()) attributes.push_back("label=" + quoted_label(edge.label));
    if (edge.back) attributes.emplace_back("style=dashed, constraint=false");
    out += fmt::format("  e{} -> e{}", edge.from, edge.to);
    out += attributes.empty() ? ";\n" : fmt::format(" [{}];\n", fmt::join(attributes, ", "));
  }
  return out + "}\n";
}

}  // namespace kv::events
