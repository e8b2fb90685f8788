#include "passes/events/graph.hpp"

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/depth_first_search.hpp>
#include <boost/graph/reverse_graph.hpp>
#include <map>
#include <utility>

#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "passes/listing/listing.hpp"

namespace kv::events {
namespace {

using ir::StmtKind;

class Builder {
 public:
  Builder(const ir::Kernel& kernel, std::vector<Event>& events, std::vector<Edge>& edges)
      : kernel_(kernel), events_(events), edges_(edges) {}

  void build() {
    add({.kind = Kind::Entry, .span = kernel_.span, .label = "entry"});
    list(kernel_.body);
    merge(returns_);
    add({.kind = Kind::Exit, .label = "exit"});
  }

 private:
  // Edges that have left an event and wait for the next one.
  using Loose = std::vector<Edge>;
  struct Jumps {
    Loose breaks, continues;
  };

  void merge(const Loose& more) { loose_.insert(loose_.end(), more.begin(), more.end()); }

  void connect(EventId to, bool back) {
    for (const Edge& edge : std::exchange(loose_, {})) edges_.push_back({edge.from, to, back, edge.label});
  }

  EventId add(Event event) {
    const EventId id = events_.size();
    events_.push_back(std::move(event));
    connect(id, false);
    loose_ = {{.from = id}};
    return id;
  }

  EventId add(Kind kind, const ir::Stmt& stmt, ir::SymbolId symbol = -1) {
    return add({kind, &stmt, symbol, stmt.span, listing::statement_text(kernel_, stmt)});
  }

  void jump(Loose& to, const std::string& word) {
    for (const Edge& edge : std::exchange(loose_, {})) {
      to.push_back({.from = edge.from, .label = edge.label.empty() ? word : edge.label + ", " + word});
    }
  }

  void reads(const ir::Stmt& stmt, const ir::Expr& expr) {
    for (const ir::Expr& arg : expr.args) reads(stmt, arg);
    if (expr.op != ir::Op::Read || !ir::is_memory(kernel_.symbols[expr.symbol])) return;
    add({Kind::Read, &stmt, expr.symbol, expr.span, "read " + ir::text(kernel_, expr)});
  }

  void access(Kind kind, const std::string& verb, const ir::Stmt& stmt, const ir::Place& place) {
    if (!ir::is_memory(kernel_.symbols[place.symbol])) return;
    add({kind, &stmt, place.symbol, place.span.line > 0 ? place.span : stmt.span, verb + ir::text(kernel_, place)});
  }

  void operands(const ir::Stmt& stmt) {
    for (const ir::Expr& value : stmt.values) reads(stmt, value);
    for (const ir::Place& source : stmt.sources) {
      for (const ir::Expr& index : source.indices) reads(stmt, index);
    }
    if (!stmt.target) return;
    for (const ir::Expr& index : stmt.target->indices) reads(stmt, index);
  }

  void list(const std::vector<ir::Stmt>& body) {
    std::map<ir::SymbolId, const ir::Stmt*> alive;
    for (const ir::Stmt& stmt : body) {
      statement(stmt);
      if (stmt.kind == StmtKind::Allocate) alive[stmt.target->symbol] = &stmt;
      if (stmt.kind == StmtKind::Free) alive.erase(stmt.target->symbol);
    }
    for (const auto& [slot, stmt] : alive) add({Kind::Free, stmt, slot, {}, "end of " + kernel_.symbols[slot].name});
  }

  // A `while` evaluates its condition again in each iteration, so it goes back to the first of those reads.
  void loop(const ir::Stmt& stmt, EventId first) {
    const EventId head = add(Kind::Loop, stmt);
    loops_.emplace_back();
    list(stmt.body);
    merge(loops_.back().continues);
    connect(stmt.kind == StmtKind::While ? first : head, true);
    loose_ = {{.from = head, .label = "done"}};
    merge(loops_.back().breaks);
    loops_.pop_back();
  }

  void branch(const ir::Stmt& stmt) {
    const EventId fork = add(Kind::Branch, stmt);
    loose_ = {{.from = fork, .label = "yes"}};
    list(stmt.body);
    const Loose taken = std::exchange(loose_, {{.from = fork, .label = "no"}});
    list(stmt.otherwise);
    merge(taken);
  }

  void statement(const ir::Stmt& stmt) {
    const EventId first = events_.size();
    operands(stmt);
    switch (stmt.kind) {
      case StmtKind::Declare:
      case StmtKind::Assert: break;
      case StmtKind::LoadTile:
      case StmtKind::StoreTile:
      case StmtKind::LoadMatrix: add(Kind::Collective, stmt); [[fallthrough]];
      case StmtKind::Assign:
      case StmtKind::Move:
        for (const ir::Place& source : stmt.sources) access(Kind::Read, "read ", stmt, source);
        access(Kind::Write, "write ", stmt, *stmt.target);
        break;
      case StmtKind::Block: list(stmt.body); break;
      case StmtKind::If: branch(stmt); break;
      case StmtKind::For:
      case StmtKind::While: loop(stmt, first); break;
      case StmtKind::Break: jump(loops_.back().breaks, "break"); break;
      case StmtKind::Continue: jump(loops_.back().continues, "continue"); break;
      case StmtKind::Return: jump(returns_, "return"); break;
      case StmtKind::Allocate: add(Kind::Allocate, stmt, stmt.target->symbol); break;
      case StmtKind::Free: add(Kind::Free, stmt, stmt.target->symbol); break;
      case StmtKind::Materialize: add(Kind::Materialize, stmt, stmt.target->symbol); break;
      case StmtKind::Sync: add(Kind::Sync, stmt); break;
      case StmtKind::WarpSync: add(Kind::WarpSync, stmt); break;
      case StmtKind::Atomic: add(Kind::Atomic, stmt, stmt.sources[0].symbol); break;
      case StmtKind::Warp:
      case StmtKind::Mma: add(Kind::Collective, stmt); break;
      case StmtKind::CopyAsync:
        access(Kind::CopyRead, "copy from ", stmt, stmt.sources[0]);
        access(Kind::CopyWrite, "copy to ", stmt, *stmt.target);
        break;
      case StmtKind::Commit: add(Kind::Commit, stmt); break;
      case StmtKind::Wait: add(Kind::Wait, stmt); break;
    }
  }

  const ir::Kernel& kernel_;
  std::vector<Event>& events_;
  std::vector<Edge>& edges_;
  Loose loose_, returns_;
  std::vector<Jumps> loops_;
};

}  // namespace

struct Graph::Adjacency {
  boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS> graph;
};

Graph::Graph(const ir::Kernel& kernel) {
  Builder(kernel, events_, edges_).build();
  auto adjacency = std::make_shared<Adjacency>();
  for (size_t i = 0; i < events_.size(); ++i) boost::add_vertex(adjacency->graph);
  for (const Edge& edge : edges_) boost::add_edge(edge.from, edge.to, adjacency->graph);
  adjacency_ = std::move(adjacency);
}

std::vector<EventId> Graph::successors(EventId event) const {
  const auto [begin, end] = boost::adjacent_vertices(event, adjacency_->graph);
  return {begin, end};
}

std::vector<EventId> Graph::until_barrier(EventId start, Direction direction) const {
  std::vector<EventId> found;
  std::map<EventId, boost::default_color_type> colours;  // white by default; most searches see few events
  const auto stops = [&](EventId event, const auto& /*graph*/) {
    found.push_back(event);
    return event != start && events_[event].kind == Kind::Sync;
  };
  const auto search = [&](const auto& graph) {
    boost::depth_first_visit(graph, start, boost::default_dfs_visitor(), boost::make_assoc_property_map(colours),
                             stops);
  };
  if (direction == Direction::Forward) {
    search(adjacency_->graph);
  } else {
    search(boost::make_reverse_graph(adjacency_->graph));
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace kv::events
