// The places between the statements of CUDA text, and where each lies in the lifted kernel.
#pragma once

#include "driver/fixes/cuda_text.hpp"
#include "driver/fixes/paths.hpp"

namespace kv::fixes {

struct CudaSite {
  const CudaStatement* statement = nullptr;  // the site is beside it in the text
  bool is_after = false;
  std::set<EventId> gaps;  // Before and After events: one for each time that its function is inlined
  bool is_in_helper = false;
};

struct AddedBarrier {
  const CudaSite* site = nullptr;
  bool is_for_warp = false;
  auto operator<=>(const AddedBarrier&) const = default;
};

class CudaSites {
 public:
  CudaSites(const ir::Kernel& lifted, const Sources& sources);

  // The sites that close all open paths between two accesses in one of their orders, the cheapest first.
  std::vector<const CudaSite*> cuts(const std::optional<ir::Span>& earlier, const ir::Span& later,
                                    const std::vector<AddedBarrier>& added);

  // The barriers have the span of the kernel, which no other statement has.
  std::vector<ir::Stmt> body_with(const std::vector<AddedBarrier>& added) const;
  Fix edit(const std::vector<AddedBarrier>& added) const;

 private:
  // The statement that some code comes from, and the kernel's statement that calls it if it is a helper's.
  struct Owner {
    const CudaStatement *own = nullptr, *call = nullptr;
    bool is_within(const CudaStatement& outer) const {
      return own->is_within(outer) || (call && call->is_within(outer));
    }
  };

  void find_owners();
  const CudaStatement* next_call(const CudaStatement* from, bool passes_it, const std::string& function) const;
  std::optional<bool> is_within(const ir::Stmt& stmt, const CudaStatement& outer) const;
  void add_gaps(const std::vector<ir::Stmt>& list, const CudaStatement& statement, bool is_after,
                std::set<EventId>& gaps) const;
  void add_sites(const CudaStatement& statement);

  const ir::Kernel& kernel_;
  CudaText text_;
  Paths paths_;
  const CudaStatement* body_ = nullptr;  // of the kernel; null if a macro writes it
  std::map<const ir::Stmt*, Owner> owners_;
  std::map<std::pair<const ir::Stmt*, bool>, EventId> gap_events_;  // by whether they come after
  std::deque<CudaSite> sites_;
  const Sources& sources_;
};

}  // namespace kv::fixes
