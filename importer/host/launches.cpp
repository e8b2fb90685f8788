#include "importer/host/launches.hpp"

#include "checker/ir/evaluate.hpp"
#include "importer/host/cases.hpp"
#include "importer/host/executor.hpp"
#include "importer/host/specification.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace host {
namespace {

constexpr size_t kMostLaunches = 24;  // of one kernel, before those of one site are joined

constexpr const char* kOverlap = "two of its pointers may lie in one buffer";

bool is_same_launch(const lifted::Launch& a, const lifted::Launch& b) {
  const auto same_pointer = [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.allocation == y.second.allocation && x.second.offset == y.second.offset &&
           x.second.bytes == y.second.bytes && x.second.most_bytes == y.second.most_bytes &&
           x.second.is_lost == y.second.is_lost;
  };
  const auto parts = [](const lifted::Launch& launch) {
    return std::tie(launch.site, launch.block, launch.grid, launch.shared_bytes, launch.numbers, launch.unknowns,
                    launch.conditions, launch.defined, launch.unfollowed, launch.is_cooperative,
                    launch.allowed_shared_bytes, launch.is_allowance_exact);
  };
  return parts(a) == parts(b) && std::ranges::equal(a.pointers, b.pointers, same_pointer);
}

class Finder {
 public:
  Finder(llvm::Module& module, Places& places) : places_(places), survey_(module, places) {}

  std::map<std::string, HostUses> find(const DeviceSide& device) {
    if (device.module != nullptr && device.tensor_maps && mentions_ptx(*device.module, "cp.async.bulk.tensor")) {
      for (const llvm::Function& function : survey_.module()) {
        const Stub* stub = survey_.stub(&function);
        llvm::Function* kernel = stub ? device.module->getFunction(stub->device_name) : nullptr;
        if (kernel && !kernel->isDeclaration()) executor_.expect_maps(*stub, device.tensor_maps(*kernel));
      }
    }
    run_all();
    Cases cases;
    for (const auto& [stub, sighting] : executor_.sightings()) {
      const int64_t elsewhere = sighting.allowed_shared_bytes == 0 ? limit_set_elsewhere(*stub, sighting) : 0;
      if (elsewhere > 0 || !sighting.is_limit_sure)
        uses_[stub->device_name].terms.insert(
            "`cudaFuncSetAttribute` has allowed its shared memory before each launch");
      for (Sighting& each : cases_of(sighting, terms_, values_)) {
        each.allowed_shared_bytes = std::max(each.allowed_shared_bytes, elsewhere);
        cases[stub->device_name].push_back(std::move(each));
      }
    }
    // To tell what a kernel stores is slow, and seldom matters.
    if (device.module != nullptr && may_stores_matter(cases, *device.module)) note_stores(cases, device);
    values_.origins().spread_writes();
    for (auto& entry : cases) {
      for (Sighting& each : entry.second) {
        settle_bases(each);
        doubt_allocations(each, executor_.lost_frees(), values_);
      }
    }
    for (const auto& [kernel, its_cases] : cases) {
      report(uses_[kernel], its_cases);
      note_other_routes(uses_[kernel], its_cases, device.module ? device.module->getFunction(kernel) : nullptr);
    }
    for (const auto& [global, object] : values_.globals()) {
      const Stub* stub = values_.object(object).has_cluster_attribute ? survey_.stub(global) : nullptr;
      if (!stub) continue;
      for (lifted::Launch& launch : uses_[stub->device_name].launches)
        launch.numbers.erase(lifted::cluster_position(0));
    }
    note_streams_and_graphs();
    return std::move(uses_);
  }

 private:
  using Cases = std::map<std::string, std::vector<Sighting>>;

  // By another function, which its callers are taken to have run first.
  int64_t limit_set_elsewhere(const Stub& stub, const Sighting& sighting) {
    int64_t most = 0;
    for (const auto& [global, object] : values_.globals()) {
      for (const auto& [root, limit] : values_.object(object).limits_by_root) {
        if (survey_.stub(global) == &stub && root != sighting.root) most = std::max(most, limit);
      }
    }
    return most;
  }

  bool calls_any(std::initializer_list<llvm::StringRef> starts) const {
    return llvm::any_of(survey_.module(), [&](const llvm::Function& function) {
      return llvm::any_of(starts, [&](llvm::StringRef start) { return function.getName().starts_with(start); });
    });
  }

  // The run takes each call to have its effect at once, and on one device.
  void note_streams_and_graphs() {
    const bool may_edit =
        calls_any({kBeginCapture}) && calls_any({"cudaGraphKernelNodeSetParams", "cudaGraphExecKernelNodeSetParams",
                                                 "cudaGraphNodeSetParams", "cudaGraphExecNodeSetParams"});
    const bool may_differ = calls_any({kBeginCapture, "cudaMallocAsync", "cudaMallocFromPoolAsync", "cudaFreeAsync",
                                       "cuMemAllocAsync", "cuMemFreeAsync", "cudaSetDevice"});
    const bool has_streams = calls_any({"cudaStreamCreate", "cuStreamCreate", "cudaGraphLaunch"});
    for (auto& entry : uses_) {
      HostUses& uses = entry.second;
      if (uses.launches.empty()) continue;
      uses.may_run_beside_others = has_streams;
      if (std::ranges::any_of(uses.launches, &lifted::Launch::is_cooperative))
        uses.terms.insert("the device can hold all blocks of a cooperative launch at once");
      if (may_edit)
        add_unread(uses, uses.launches[0].site, "it may be captured in a graph, whose nodes the file edits");
      if (may_differ)
        uses.terms.insert("its memory is allocated, and within its device's reach, for as long as it runs");
    }
  }

  void note_stores(const Cases& cases, const DeviceSide& device) {
    for (const auto& [name, its_cases] : cases) {
      llvm::Function* kernel = device.module->getFunction(name);
      const Stores stores = kernel && !kernel->isDeclaration() ? device.stores(*kernel) : Stores::Addresses;
      if (stores == Stores::Numbers) continue;
      std::set<int> variables;
      if (kernel) variables = variables_of(*kernel);
      for (const Sighting& each : its_cases) note_stored_addresses(each, stores, variables, values_);
    }
  }

  void note_other_routes(HostUses& uses, const std::vector<Sighting>& cases, llvm::Function* kernel) {
    const std::set<int> variables = kernel ? variables_of(*kernel) : std::set<int>{};
    for (const Sighting& each : cases) {
      const ir::Span site = innermost_span(each.calls, places_);
      const auto note = [&](int route, std::map<lifted::ArgumentPosition, ir::Span>& sites) {
        for (const auto& position : pointers_reached(each, route, values_)) sites.try_emplace(position, site);
        const auto is_reached = [&](int variable) {
          return values_.origins().reached(route).contains(values_.object(variable).origin);
        };
        if (std::ranges::any_of(variables, is_reached)) sites.try_emplace(HostUses::kAnyVariable, site);
      };
      note(origin_of_kept_pointers(each, variables, values_), uses.kept_in_memory);
      note(origin_of_handles(each, values_), uses.behind_handles);
    }
  }

  std::set<int> variables_of(llvm::Function& kernel) {
    std::set<int> objects;
    for (const llvm::GlobalValue* named : all_references_of(kernel)) {
      if (!llvm::isa<llvm::GlobalVariable>(named) || named->hasPrivateLinkage()) continue;
      llvm::GlobalVariable* shadow = survey_.module().getNamedGlobal(named->getName().split('.').first);
      if (shadow) objects.insert(values_.global(*shadow).object);
    }
    return objects;
  }

  bool may_stores_matter(const Cases& cases, llvm::Module& device) {
    for (const auto& entry : cases) {  // so that their origins outlast the trial
      if (llvm::Function* kernel = device.getFunction(entry.first)) variables_of(*kernel);
    }
    Origins before = values_.origins();
    note_stores(cases, {&device, [](llvm::Function&) { return Stores::Addresses; }});
    values_.origins().spread_writes();
    const bool matter = std::ranges::any_of(cases, [&](const auto& entry) {
      return std::ranges::any_of(entry.second, [&](const Sighting& each) {
        const Aliasing aliasing = aliasing_of(each, values_);
        return aliasing.hides_overlap || !aliasing.variables.empty();
      });
    });
    values_.origins() = std::move(before);
    return matter;
  }

  void run_all() {
    std::vector<llvm::Function*> launchers;
    for (llvm::GlobalValue& global : survey_.module().global_values()) {
      if (!survey_.leads_to_launch(&global) || survey_.stub(&global)) continue;
      auto* function = llvm::dyn_cast<llvm::Function>(&global);
      const bool is_visible =
          global.getName() == "main" || (survey_.is_visible(global) && !global.isDiscardableIfUnused());
      if (function) {
        launchers.push_back(function);
        if (is_visible) run_from(*function);
        continue;
      }
      // An alias, or a variable that is read as unknown, hides the functions that it starts with.
      auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&global);
      if (!variable || !survey_.is_read_only(*variable) || is_visible) {
        for (llvm::GlobalValue* named : references_of(global)) executor_.expose(*named);
      }
    }
    for (llvm::Function* setter : survey_.pointer_setters()) run_from(*setter);
    run_escaped();
    // Whatever the file does not call is there for others. Callers come first, since they may call the rest.
    for (const bool may_have_callers : {false, true}) {
      for (llvm::Function* launcher : launchers) {
        if (executor_.has_entered(*launcher)) continue;
        if (launcher->use_empty() || (may_have_callers && !launcher->isDiscardableIfUnused())) run_from(*launcher);
        run_escaped();
      }
    }
  }

  void run_from(llvm::Function& function) {
    if (roots_.insert(&function).second) executor_.run_from(function);
  }

  void run_escaped() {
    for (auto escapes = executor_.take_escapes(); !escapes.empty(); escapes = executor_.take_escapes()) {
      for (const Escape& escape : escapes) {
        const ir::Span span = innermost_span(escape.calls, places_);
        if (const Stub* stub = survey_.stub(escape.function)) {
          add_unread(uses_[stub->device_name], span, escape.reason);

        } else {
          run_from(*escape.function);
        }
      }
    }
  }

  // Only once all has run is it known what each place in memory may have held.
  void settle_bases(Sighting& sighting) {
    std::set<Term> unknowns;
    sighting.for_each_value([&](Term& term) { collect_unknowns(term, unknowns); });
    for (const Term condition : sighting.conditions) collect_unknowns(condition, unknowns);
    for (const auto& entry : sighting.floats) {
      for (const Term bits : entry.second) collect_unknowns(bits, unknowns);
    }
    for (const Term unknown : unknowns) values_.settle_basis(unknown);
  }

  static void add_unread(HostUses& uses, const ir::Span& span, const std::string& reason) {
    const auto is_same = [&](const Label& label) { return label.span == span && label.text == reason; };
    if (std::ranges::none_of(uses.unread, is_same)) uses.unread.push_back({span, reason});
  }

  void report(HostUses& uses, const std::vector<Sighting>& cases) {
    bool fits = add_launches(uses, cases, kMostLaunches);
    if (!fits) fits = add_launches(uses, joined_by_site(cases, true), 2 * kMostLaunches);
    if (!fits) add_launches(uses, joined_by_site(cases, false), SIZE_MAX);
    for (const Sighting& each : cases) {
      const Aliasing aliasing = aliasing_of(each, values_);
      if (aliasing.hides_overlap) add_unread(uses, innermost_span(each.calls, places_), kOverlap);
      for (const llvm::GlobalValue* variable : aliasing.variables) {
        uses.passed_variables[variable->getName().str()].insert(innermost_span(each.calls, places_));
      }
    }
    // A launch covers only what happens without overflow, which here is nothing.
    for (const lifted::Launch& launch : uses.launches) {
      for (const ir::Expr& demand : launch.defined) {
        if (ir::constant_value({.symbols = launch.unknowns}, demand) == 0) {
          add_unread(uses, demand.span, "the host's arithmetic overflows or divides by zero");
        }
      }
    }
  }

  // False if there are more than `most`.
  bool add_launches(HostUses& uses, const std::vector<Sighting>& cases, size_t most) {
    uses.launches.clear();
    for (const Sighting& each : cases) {
      lifted::Launch launch = specified(each, terms_, places_);
      const auto is_same = [&](const lifted::Launch& other) { return is_same_launch(launch, other); };
      if (const auto same = std::ranges::find_if(uses.launches, is_same); same == uses.launches.end()) {
        uses.launches.push_back(std::move(launch));
      } else {
        for (auto& [position, bits] : launch.floats) same->floats[position].merge(bits);
      }
      if (uses.launches.size() > most) return false;
    }
    return true;
  }

  std::vector<Sighting> joined_by_site(const std::vector<Sighting>& cases, bool keeps_blocks) {
    using Key = std::tuple<ir::Span, std::vector<int>, std::vector<Integer>>;
    std::map<Key, std::vector<Sighting>> groups;
    for (const Sighting& each : cases) {
      std::vector<Integer> block;
      for (const Term extent : each.block) block.push_back(keeps_blocks && extent->is_constant() ? extent->value : 0);
      groups[{innermost_span(each.calls, places_), allocations_of(each), block}].push_back(each);
    }
    std::vector<Sighting> result;
    result.reserve(groups.size());
    for (auto& entry : groups) result.push_back(joined(std::move(entry.second), terms_));
    return result;
  }

  Places& places_;
  Survey survey_;
  Terms terms_;
  Algebra algebra_{terms_};
  Values values_{algebra_, survey_};
  Executor executor_{survey_, algebra_, values_};
  std::set<const llvm::Function*> roots_;
  std::map<std::string, HostUses> uses_;
};

}  // namespace
}  // namespace host

void add_passed_variables(HostUses& uses, llvm::Function& kernel) {
  if (uses.passed_variables.empty()) return;
  std::set<ir::Span> sites;
  for (const llvm::GlobalValue* named : host::all_references_of(kernel)) {
    // The device's name for a static variable may have a suffix.
    const auto found = uses.passed_variables.find(named->getName().split('.').first.str());
    if (found != uses.passed_variables.end()) sites.insert(found->second.begin(), found->second.end());
  }
  for (const ir::Span& site : sites) {
    uses.unread.push_back({site, "one of its pointers may lie in a variable that it also uses by name"});
  }
}

void refuse_other_routes(const HostUses& uses, const lifted::Kernel& kernel) {
  using Kind = lifted::Origin::Kind;
  const auto is_written = [&](ir::SymbolId id) { return kernel.kernel.symbols[id].direction != ir::Direction::In; };
  for (const auto& [route_id, route] : kernel.origins) {
    if (route.kind != Kind::Indirect && route.kind != Kind::Arbitrary) continue;
    const bool is_kept = route.kind == Kind::Indirect;
    const auto& sites = is_kept ? uses.kept_in_memory : uses.behind_handles;
    for (const auto& [id, origin] : kernel.origins) {
      const bool is_variable = origin.kind == Kind::Variable && kernel.kernel.symbols[id].space == ir::Space::Buffer;
      if (origin.kind != Kind::Argument && !is_variable) continue;
      const auto site = sites.find(is_variable ? HostUses::kAnyVariable : origin.position);
      if (site == sites.end() || !(is_written(id) || (is_kept && is_written(route_id)))) continue;
      throw Unsupported{"a launch in which " + std::string(is_kept ? "a pointer that is kept in memory" : "a texture") +
                            " may lead into `" + origin.name + "`",
                        site->second, "if it does not, state the launch with --grid and --block"};
    }
  }
}

std::map<std::string, HostUses> find_launches(llvm::Module& host, Places& places, const DeviceSide& device) {
  return host::Finder(host, places).find(device);
}

}  // namespace kv::importer
