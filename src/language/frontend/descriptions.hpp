// Says what names stand for: in messages, and to an editor if the options ask for that.
#pragma once

#include "language/frontend/values.hpp"
#include "language/frontend/workspace.hpp"

namespace kv::frontend {

class Describer {
 public:
  Describer(Workspace& workspace, const ir::Kernel& kernel) : workspace_(workspace), kernel_(kernel) {}

  std::string storage_text(const Binding& storage) const;

  void describe(const syntax::Name& name, const Binding& binding);
  void describe(const syntax::Name& name, const syntax::Function& function);
  void describe_coordinate(const syntax::Expr& expr);

 private:
  Workspace& workspace_;
  const ir::Kernel& kernel_;
};

}  // namespace kv::frontend
