#include "language/imported/imported.hpp"

#include <algorithm>

#include "base/io/files.hpp"
#include "checker/ir/query.hpp"
#include "language/imported/binding.hpp"
#include "language/imported/client.hpp"
#include "language/imported/contract.hpp"
#include "language/imported/stray.hpp"
#include "language/syntax/decode.hpp"
#include "language/syntax/limits.hpp"

namespace kv::imported {
namespace {

bool differ_in_types_alone(const ir::Kernel& one, const ir::Kernel& other) {
  const auto is_value = [](const std::string& text) {
    return text == "true" || text == "false" || text.find_first_not_of("-0123456789") == std::string::npos;
  };
  return one.span == other.span &&
         std::ranges::equal(one.settings, other.settings, [&](const ir::Setting& a, const ir::Setting& b) {
           return a == b || (!is_value(a.value) && !is_value(b.value));
         });
}

// Without what depends on the sizes of types.
lifted::Launch borrowed(lifted::Launch launch, const lifted::Kernel& from, const lifted::Kernel& to) {
  const auto scalar_at = [](const lifted::Kernel& kernel, const lifted::ArgumentPosition& position) {
    for (const auto& [id, origin] : kernel.origins) {
      if (origin.kind == lifted::Origin::Kind::Argument && origin.position == position)
        return kernel.kernel.symbols[id];
    }
    return ir::Symbol{};
  };
  std::erase_if(launch.numbers,
                [&](const auto& entry) { return scalar_at(from, entry.first) != scalar_at(to, entry.first); });
  launch.pointers.clear();
  return launch;
}

void lend_launches(std::vector<Kernel>& kernels) {
  for (Kernel& kernel : kernels) {
    if (!kernel.lifted.launches.empty()) continue;
    for (const Kernel& sibling : kernels) {
      if (!differ_in_types_alone(kernel.lifted.kernel, sibling.lifted.kernel)) continue;
      for (const lifted::Launch& launch : sibling.lifted.launches) {
        kernel.sibling_launches.push_back(borrowed(launch, sibling.lifted, kernel.lifted));
      }
    }
  }
}

void need_cooperative_launches(lifted::Kernel& lifted) {
  const auto plain = std::ranges::find(lifted.launches, false, &lifted::Launch::is_cooperative);
  if (lifted.obstacle || !ir::is_cooperative(lifted.kernel)) return;
  const auto refuse = [&](const ir::Span& site, const std::string& verb) {
    lifted.obstacle = obstacle_at(site, "`" + lifted.kernel.name + "` has a barrier of the grid, and this launch " +
                                            verb + " one by `cudaLaunchCooperativeKernel`");
  };
  if (plain != lifted.launches.end()) {
    refuse(plain->site, "is not");
  } else if (!lifted.unread_launches.empty()) {
    refuse(lifted.unread_launches.front().span, "cannot be read, so it may not be");
  }
}

void check_comment(const Kernel& kernel) {
  if (kernel.lifted.obstacle) return;
  ir::Kernel symbols{.symbols = kernel.lifted.kernel.symbols};
  compile_contract(kernel, symbols);
}

lifted::File lift_file(const lifted::Request& request) {
  std::string text = io::read_file(request.path, syntax::kMaxFileBytes);
  // An error with a line is a stray byte, which the compiler accepts in a comment.
  if (const auto error = syntax::decode(text, 0); error && error->span.line == 0) {
    return {.sources = {{request.path, ""}}, .errors = {*error}};
  }
  return run_importer(request);
}

}  // namespace

bool is_cuda(const std::filesystem::path& path) { return io::has_ending(path, ".cu") || io::has_ending(path, ".cuh"); }

Import import_file(const std::string& path, const frontend::Options& configuration, const Options& options,
                   const std::map<std::string, std::string>& edited) {
  lifted::File file;
  try {
    file = lift_file({.path = path,
                      .include_folders = options.include_folders,
                      .definitions = options.definitions,
                      .kernel = configuration.only,
                      .settings = configuration.settings,
                      .target = configuration.target,
                      .only = options.only,
                      .wants_launches = options.grid.empty() || options.block.empty(),
                      .edited = edited});
  } catch (const UsageError& error) {
    return {.sources = {{path, ""}}, .errors = {{error.what(), {}, ""}}};
  }
  Import result{.sources = std::move(file.sources),
                .errors = std::move(file.errors),
                .settings_used = std::move(file.settings_used),
                .included = std::move(file.included)};
  for (lifted::Kernel& each : file.kernels) {
    Kernel kernel{.lifted = std::move(each), .options = options};
    // Compilations that give one kernel must give equal values, to be verified once.
    kernel.options.include_folders.clear();
    kernel.options.definitions.clear();
    std::vector<std::string>& names = kernel.lifted.kernel.files;
    names.clear();
    for (const SourceFile& source : result.sources) names.push_back(source.name());
    const ir::Span& span = kernel.lifted.kernel.span;
    for (Label& place : kernel.lifted.unread_launches) {
      if (place.span.line == 0) place.span = span;
    }
    need_cooperative_launches(kernel.lifted);
    try {
      if (span.line > 0) {
        const int first_line = kernel.lifted.first_line > 0 ? kernel.lifted.first_line : span.line;
        kernel.comment = comment_words(result.sources.at(span.file), first_line, span);
      }
      check_comment(kernel);
      result.kernels.push_back(std::move(kernel));
    } catch (const InputError& error) {
      const auto repeats = [&](const InputError& other) {
        return other.span == error.span && other.message == error.message;
      };
      if (std::ranges::none_of(result.errors, repeats)) result.errors.push_back(error);
    }
  }
  std::ranges::move(reject_stray_comments(result.sources, result.kernels), std::back_inserter(result.errors));
  lend_launches(result.kernels);
  return result;
}

Kernel with_items(Kernel kernel, std::string_view items) {
  const Words added = words_of(", " + std::string(items), kernel.lifted.kernel.span);
  kernel.comment.insert(kernel.comment.end(), added.begin(), added.end());
  check_comment(kernel);
  return kernel;
}

}  // namespace kv::imported
