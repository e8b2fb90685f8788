// The names that are visible where lowering stands.
#pragma once

#include <map>
#include <vector>

#include "language/frontend/calls.hpp"
#include "language/frontend/descriptions.hpp"
#include "language/frontend/override.hpp"
#include "language/frontend/values.hpp"
#include "language/frontend/workspace.hpp"

namespace kv::frontend {

class Scopes {
 public:
  struct View {
    ir::SymbolId slot;
    syntax::Name name;
  };

  // Becomes the innermost scope for as long as it lives.
  class Scope {
   public:
    enum Sees { Outer, TopLevelOnly };
    explicit Scope(Scopes& owner, Sees sees = Outer)
        : parent_(sees == Outer ? owner.innermost_ : nullptr),
          current_(owner.innermost_, this),
          views_(owner.views_, owner.views_) {}

   private:
    friend Scopes;
    const Scope* parent_;
    std::map<std::string, Binding> names_;
    Override<Scope*> current_;
    Override<std::vector<View>> views_;
  };

  Scopes(const Workspace& workspace, Describer& describer, const CallStack& calls)
      : workspace_(workspace), describer_(describer), calls_(calls) {}

  void bind(const syntax::Name& name, std::string_view keyword, Binding binding);
  std::map<std::string, Binding>& innermost() { return innermost_->names_; }

  const Binding* find_local(const std::string& name) const;
  std::optional<Item> find_item(const syntax::Name& name, bool is_called = false) const;
  std::optional<ir::Type> find_type(const syntax::Name& name);
  ir::Type scalar_type(const syntax::Name& name);
  [[noreturn]] void fail_unknown(const syntax::Name& name, std::vector<std::string> builtins) const;

  // A view from `materialize` keeps its slot read-only, in helpers too, until its scope ends.
  void add_view(View view);
  const View* find_view(ir::SymbolId slot) const;

  [[nodiscard]] Override<bool> enter_old() { return {at_launch_, true}; }
  bool at_launch() const { return at_launch_; }

 private:
  const Workspace& workspace_;
  Describer& describer_;
  const CallStack& calls_;
  Scope* innermost_ = nullptr;
  std::vector<View> views_;
  bool at_launch_ = false;
};

using Scope = Scopes::Scope;

}  // namespace kv::frontend
