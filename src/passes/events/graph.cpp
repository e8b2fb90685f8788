#include "passes/events/graph.hpp"

#include <algorithm>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/depth_first_search.hpp>
#include <boost/graph/reverse_graph.hpp>
#include <boost/range/iterator_range_core.hpp>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "passes/events/build.hpp"

namespace kv::events {
namespace {

using Adjacency = boost::compressed_sparse_row_graph<boost::bidirectionalS>;
using Statements = std::vector<const ir::Stmt*>;

Adjacency adjacency_of(size_t events, const std::vector<Edge>& edges) {
  std::vector<std::pair<EventId, EventId>> pairs;
  pairs.reserve(edges.size());
  for (const Edge& edge : edges) pairs.emplace_back(edge.from, edge.to);
  return {boost::edges_are_unsorted_multi_pass, pairs.begin(), pairs.end(), events};
}

struct Discoveries : boost::default_bfs_visitor {
  std::vector<EventId>* found;
  void discover_vertex(EventId event, const Adjacency& /*graph*/) const { found->push_back(event); }
};

}  // namespace

class Graph::Searches {
 public:
  Searches(const std::vector<Event>& events, const std::vector<Edge>& edges)
      : graph_(adjacency_of(events.size(), edges)),
        synchronises_(events.size()),
        run_begin_(events.size()),
        run_end_(events.size()) {
    for (EventId id = 0; id < events.size(); ++id) {
      const Kind kind = events[id].kind;
      if (kind == Kind::Sync || kind == Kind::WarpSync || kind == Kind::Wait) synchronises_[id] = events[id].stmt;
      first_event_.try_emplace(events[id].stmt, id);
    }
    if (std::ranges::count(synchronises_, nullptr) == std::ssize(events)) first_event_.clear();
    std::iota(run_begin_.begin(), run_begin_.end(), 0);
    run_end_ = run_begin_;
    for (EventId id = 0; id < events.size(); ++id) {
      if (boost::in_degree(id, graph_) != 1) continue;
      const EventId previous = boost::source(*boost::in_edges(id, graph_).first, graph_);
      if (previous < id && !synchronises_[previous]) run_begin_[id] = run_begin_[previous];
    }
    for (EventId id = events.size(); id-- > 0;) {
      if (boost::out_degree(id, graph_) != 1 || synchronises_[id]) continue;
      const EventId next = *boost::adjacent_vertices(id, graph_).first;
      if (next > id) run_end_[id] = run_end_[next];
    }
  }

  const Adjacency& graph() const { return graph_; }

  std::vector<EventId> reachable(const std::vector<EventId>& starts, Direction direction,
                                 const std::function<bool(EventId)>& stops) const {
    std::vector<EventId> found;
    Colours colours = fresh_colours();
    const auto visit = [&](EventId event, const auto& /*graph*/) {
      found.push_back(event);
      return stops(event);
    };
    const auto search = [&](const auto& graph) {
      for (const EventId start : starts) {
        for (const auto& edge : boost::make_iterator_range(boost::out_edges(start, graph))) {
          const EventId next = boost::target(edge, graph);
          if (boost::get(colours, next) != boost::two_bit_white) continue;
          boost::depth_first_visit(graph, next, boost::default_dfs_visitor(), colours, visit);
        }
      }
    };
    if (direction == Direction::Forward) {
      search(graph_);
    } else {
      search(boost::make_reverse_graph(graph_));
    }
    return found;
  }

  const Statements& after(const ir::Stmt& stmt) {
    const auto first = first_event_.find(&stmt);
    if (first == first_event_.end()) return none_;
    const auto [known, is_new] = after_.try_emplace(run_end_[first->second]);
    if (is_new) {
      std::vector<EventId> found;
      boost::queue<EventId> queue;
      boost::breadth_first_visit(graph_, known->first, queue, Discoveries{{}, &found}, fresh_colours());
      known->second = synchronisations_among(found);
    }
    return known->second;
  }

  // Sorted by address, to be searched.
  const Statements& before(const ir::Stmt& stmt) {
    const auto first = first_event_.find(&stmt);
    if (first == first_event_.end()) return none_;
    const auto [known, is_new] = before_.try_emplace(run_begin_[first->second]);
    if (is_new) {
      const auto never = [](EventId /*event*/) { return false; };
      known->second = synchronisations_among(reachable({known->first}, Direction::Backward, never));
      std::ranges::sort(known->second);
    }
    return known->second;
  }

 private:
  using Colours = boost::two_bit_color_map<>;
  Colours fresh_colours() const { return Colours(boost::num_vertices(graph_)); }

  Statements synchronisations_among(const std::vector<EventId>& events) const {
    Statements found;
    for (const EventId event : events) {
      if (synchronises_[event]) found.push_back(synchronises_[event]);
    }
    return found;
  }

  Adjacency graph_;
  Statements synchronises_;                                   // by event; null for the others
  std::unordered_map<const ir::Stmt*, EventId> first_event_;  // empty if there is nothing to find
  // The ends of each event's straight run without a synchronisation. All events of a run share one search.
  std::vector<EventId> run_begin_, run_end_;
  std::unordered_map<EventId, Statements> after_, before_;
  Statements none_;
};

Graph::Graph(const ir::Kernel& kernel, Detail detail) {
  build(kernel, detail, events_, edges_);
  searches_ = std::make_unique<Searches>(events_, edges_);
}

Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

std::vector<EventId> Graph::successors(EventId event) const {
  const auto [begin, end] = boost::adjacent_vertices(event, searches_->graph());
  return {begin, end};
}

std::vector<EventId> Graph::reachable(const std::vector<EventId>& starts, Direction direction,
                                      const std::function<bool(EventId)>& stops) const {
  std::vector<EventId> found = searches_->reachable(starts, direction, stops);
  std::ranges::sort(found);
  return found;
}

const Statements& Graph::synchronisations_after(const ir::Stmt& from) const { return searches_->after(from); }

Statements Graph::synchronisations(const ir::Stmt& from, const ir::Stmt& to) const {
  const Statements& before = searches_->before(to);
  Statements found;
  std::ranges::copy_if(searches_->after(from), std::back_inserter(found),
                       [&](const ir::Stmt* stmt) { return std::ranges::binary_search(before, stmt); });
  return found;
}

}  // namespace kv::events
