// The CUDA that is emitted for a proved kernel, read back under the kernel's contract, is proved and does the same.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <regex>

#include "backend/cuda/emit.hpp"
#include "backend/cuda/kernel.hpp"
#include "backend/cuda/parameters.hpp"
#include "checker/ir/names.hpp"
#include "checker/ir/query.hpp"
#include "cuda/cases.hpp"
#include "driver/pipeline/imported.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/run/compare.hpp"
#include "importing.hpp"
#include "passes/source/source.hpp"

namespace kv::test {
namespace {

// The emitted `__global__` function, and how its parameters come from the arguments of the kernel.
class Entry {
 public:
  explicit Entry(const Emitted& emitted)
      : emitted_(emitted), kernel_(emitted.accepted.kernel()), name_(cuda::entry_symbol(emitted.symbol)) {
    const size_t start = emitted.source.find(name_ + "(");
    const std::string list = emitted.source.substr(start, emitted.source.find(')', start) + 1 - start);
    const std::regex parameter(R"((\w+)[,)])");
    std::sregex_iterator next(list.begin(), list.end(), parameter);
    for (const ir::SymbolId id : cuda::launcher_parameters(kernel_)) kernel_.symbols[id].name = (*next++)[1];
    for (const cuda::Derived& derived : cuda::derived_parameters(kernel_))
      derived_[(*next++)[1]] = derived.expr(kernel_);
  }

  const std::string& name() const { return name_; }

  // The device code alone, so that the contract is all that binds it.
  std::string text() const {
    const std::string& source = emitted_.source;
    const size_t start = source.find("extern \"C\" __global__"), end = source.find("\n}\n", start);
    return source.substr(0, start) + contract() + source.substr(start, end - start) + "\n}\n}\n";
  }

  interpreter::Launch launch_of(const ir::Kernel& imported, const interpreter::Launch& original) const {
    interpreter::Launch launch;
    for (const auto& [id, bits] : original.arguments) {
      if (const std::optional<ir::SymbolId> other = counterpart(imported, id)) launch.arguments[*other] = bits;
    }
    for (const auto& [id, contents] : original.buffers) launch.buffers[counterpart(imported, id).value()] = contents;
    for (ir::SymbolId id = 0; id < std::ssize(imported.symbols); ++id) {
      const ir::Symbol& scalar = imported.symbols[id];
      if (scalar.space != ir::Space::Scalar || launch.arguments.contains(id)) continue;
      const auto found = derived_.find(scalar.name);
      launch.arguments[id] =
          found == derived_.end() ? 0 : interpreter::evaluate(kernel_, original, found->second).value().get_ui();
    }
    return launch;
  }

  std::optional<ir::SymbolId> counterpart(const ir::Kernel& imported, ir::SymbolId id) const {
    const auto found = std::ranges::find_if(imported.symbols, [&](const ir::Symbol& each) {
      return each.space <= ir::Space::Buffer && each.name == source::free_name(kernel_.symbols[id].name);
    });
    return found == imported.symbols.end() ? std::nullopt
                                           : std::optional<ir::SymbolId>(found - imported.symbols.begin());
  }

 private:
  std::string written(const ir::Expr& specification) const { return source::text(kernel_, specification); }

  template <class Range>
  std::vector<std::string> all_written(const Range& specifications) const {
    std::vector<std::string> texts;
    texts.reserve(specifications.size());
    for (const ir::Expr& each : specifications) texts.push_back(written(each));
    return texts;
  }

  // A comment has no strides, so a view is all that lies between its first element and its last.
  std::string extents(const ir::Symbol& buffer) const {
    const std::vector<std::string> shape = all_written(buffer.shape), strides = all_written(buffer.strides);
    const bool has_gaps = !strides.empty() && buffer.direction == ir::Direction::Out;
    std::string span = fmt::format("({}) == 0 ? 0 : 1", fmt::join(shape, ") == 0 || ("));
    for (size_t i = 0; i < strides.size(); ++i) span += fmt::format(" + (({}) - 1) * ({})", shape[i], strides[i]);
    return fmt::format("{} {}: {}[{}]", has_gaps ? "inout" : ir::name(buffer.direction), buffer.name,
                       ir::name(buffer.type), strides.empty() ? fmt::to_string(fmt::join(shape, ", ")) : span);
  }

  std::string contract() const {
    std::vector<std::string> items, after_clauses;
    const auto within = [](const std::string& value, int64_t low, int64_t high) {
      return fmt::format("requires {1} <= ({0}) && ({0}) <= {2}", value, low, high);
    };
    for (const ir::Symbol& symbol : kernel_.symbols) {
      if (symbol.space == ir::Space::Size) items.push_back(within(symbol.name, symbol.least_size(), ir::kMaxSize));
      if (symbol.space != ir::Space::Buffer) continue;
      items.push_back(extents(symbol));
      for (const auto* dimensions : {&symbol.shape, &symbol.strides}) {
        for (const std::string& each : all_written(*dimensions))
          after_clauses.push_back(within(each, 0, ir::kMaxBufferBytes));
      }
    }
    for (const ir::Clause& clause : kernel_.preconditions) items.push_back("requires " + written(clause.condition));
    items.insert(items.end(), after_clauses.begin(), after_clauses.end());
    for (const auto& [parameter, value] : derived_)
      items.push_back(fmt::format("requires {} == ({})", parameter, written(value)));
    if (const ir::Symbol* slot = ir::dynamic_slot(kernel_)) {
      items.push_back(fmt::format("shared dynamic_bytes: u8[{}]", written(cuda::bytes_with(*slot, slot->offset))));
    } else if (const int64_t bytes = cuda::dynamic_shared_bytes(kernel_); bytes > 0) {
      items.push_back(fmt::format("shared dynamic_bytes: u8[{}]", bytes));
    }
    bool has_mark = false;  // a comment has no place for a measure either
    ir::walk(kernel_.body, [&](const ir::Stmt& stmt) {
      has_mark = has_mark || stmt.mode == ir::Mode::Unbounded || stmt.mode == ir::Mode::Decreases;
    });
    if (has_mark) items.emplace_back("unbounded");
    items.push_back(fmt::format("grid({}) block({})", fmt::join(all_written(kernel_.grid), ", "),
                                fmt::join(all_written(kernel_.block), ", ")));
    return fmt::format("// kverify: {}\n", fmt::join(items, "\n// kverify: "));
  }

  const Emitted& emitted_;
  ir::Kernel kernel_;  // with the names of the parameters
  std::string name_;
  std::map<std::string, ir::Expr> derived_;
};

const imported::Kernel& read_back(const Emitted& emitted) {
  static const std::map<std::string, imported::Kernel> all = [] {
    std::string text;
    for (const Emitted& each : all_emitted()) text += Entry(each).text();
    return import_text("emitted.cu", text);
  }();
  const auto found = all.find(Entry(emitted).name());
  REQUIRE(found != all.end());
  return found->second;
}

// A maths function of a 16-bit float is emitted as one of an f32, which rounds twice. All else is exact.
run::Tolerance tolerance_for(const ir::Kernel& kernel) {
  run::Tolerance tolerance{0, 0};
  const auto look = [&](const ir::Expr& part) {
    if (part.op == ir::Op::Math && ir::bytes(part.type) == 2 && part.args.size() < 3) tolerance = {};
  };
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    for (const ir::Expr& value : stmt.values) ir::walk(value, look);
  });
  return tolerance;
}

void check_same_results(const Emitted& emitted, const ir::Kernel& imported, const std::string& arguments) {
  const ir::Kernel& kernel = emitted.accepted.kernel();
  const Entry entry(emitted);
  run::Prepared original = prepared_launch(emitted, arguments);
  interpreter::Launch launch = entry.launch_of(imported, original.launch);
  REQUIRE(interpreter::run(kernel, original.launch, {.detect = false}).status == interpreter::Status::Finished);
  const interpreter::Result result = interpreter::run(imported, launch);
  if (result.fault) {
    FAIL_CHECK("line " << result.fault->span.line << ": " << result.fault->message);
    return;
  }
  if (result.refusal) {
    FAIL_CHECK(result.refusal->message);
    return;
  }
  CHECK(result.status == interpreter::Status::Finished);
  run::Prepared again = original;
  for (auto& [id, contents] : again.launch.buffers) {
    contents = launch.buffers.at(entry.counterpart(imported, id).value());
    const run::Comparison comparison =
        run::compare(again.contents(kernel, id), original.contents(kernel, id), tolerance_for(kernel));
    if (!comparison.agrees) FAIL_CHECK(kernel.symbols[id].name << ": " << comparison.text);
  }
}

TEST_CASE("emitted CUDA, read back, gives the results of its kernel", "[emitted]") {
  for (const Emitted& each : all_emitted()) {
    INFO(each.test.path << " " << each.symbol);
    const imported::Bound bound = imported::bind(read_back(each), {.is_for_reading = true});
    if (bound.obstacle) {
      FAIL_CHECK(account(*bound.obstacle));
      continue;
    }
    for (const std::string& arguments : each.test.launches) {
      INFO(arguments);
      check_same_results(each, bound.kernel, arguments);
    }
  }
}

TEST_CASE("emitted CUDA, read back, is proved", "[emitted]") {
  for (const Emitted& each : all_emitted()) {
    DYNAMIC_SECTION(each.symbol) {
      INFO(each.test.path);
      const KernelResult result = pipeline::verify(read_back(each)).result;
      INFO((result.findings.empty() ? "" : account(result.findings.front())));
      CHECK(name(result.verdict) == "proved");
    }
  }
}

}  // namespace
}  // namespace kv::test
