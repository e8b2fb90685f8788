#include "lsp/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "batch/reply.hpp"
#include "batch/workers.hpp"
#include "fixes/fixes.hpp"
#include "pipeline/findings.hpp"
#include "pipeline/load.hpp"

namespace kv::lsp {
namespace {

constexpr ir::Span kFileStart = {.line = 1, .column = 1};

batch::Reply reply_from(const batch::JobEnd& end, const ir::Kernel& kernel) {
  using Kind = batch::JobEnd::Kind;
  switch (end.kind) {
    case Kind::Finished: return batch::decode(end.text);
    case Kind::OutOfTime: return {.errors = {pipeline::out_of_time(kernel)}};
    case Kind::OutOfMemory: return {.errors = {pipeline::out_of_memory(kernel)}};
    case Kind::Failed: break;
  }
  return {.errors = {internal_error(fmt::format("verifying `{}` failed: {}", kernel.name, end.text), kernel.span)}};
}

}  // namespace

Analysis::Analysis(const std::string& path, std::string text, const Settings& settings) : settings_(settings) {
  frontend::Options options = settings.configuration;
  options.describe = true;
  try {
    compilation_ = pipeline::load(path, std::move(text), options);
  } catch (const std::exception& error) {
    add(internal_error(error.what()), kFileStart);
  }
  if (compilation_.sources.empty()) compilation_.sources.push_back({path, ""});
  for (const InputError& error : compilation_.errors) add(to_diagnostic(error), kFileStart);
  for (const auto& program : compilation_.programs) {
    add({.kind = Diagnostic::Kind::Note,
         .code = "program",
         .message = "the editor checks the names and types of a program, but does not prove its launches",
         .help = "run `kverify verify` on the file"},
        program.frame.span);
  }
}

// An editor shows only the document's own places, so a diagnostic elsewhere is also put at `fallback`.
void Analysis::add(Diagnostic diagnostic, const ir::Span& fallback) {
  std::erase_if(diagnostic.labels, [](const Label& label) { return label.span.line == 0; });
  if (diagnostic.labels.empty() || diagnostic.labels[0].span.file != 0) {
    std::string where;
    if (const ir::Span span = diagnostic.span(); span.line > 0) {
      where = fmt::format("on line {} of {}", span.line, compilation_.sources[span.file].path);
    }
    diagnostic.labels.insert(diagnostic.labels.begin(), {fallback, where});
  }
  diagnostics_.push_back(std::move(diagnostic));
}

// Runs in a worker.
std::string Analysis::judge(const ir::Kernel& kernel) const {
  const auto allowed = std::chrono::ceil<std::chrono::microseconds>(std::chrono::duration<double>(settings_.seconds));
  const pipeline::Options options{.deadline = std::chrono::steady_clock::now() + allowed};
  pipeline::Outcome outcome = pipeline::verify(kernel, options);
  if (outcome.error) return batch::encode({.errors = {to_diagnostic(*outcome.error)}});
  if (outcome.result.verdict != Verdict::Proved) {
    fixes::suggest({sources(), kernel, settings_.configuration, options}, outcome.result);
  }
  return batch::encode({.has_verdict = true, .result = std::move(outcome.result)});
}

void Analysis::verify(const std::function<void()>& tick) {
  const std::vector<ir::Kernel>& kernels = compilation_.kernels;
  std::vector<batch::Reply> replies(kernels.size());
  batch::run_in_workers(
      {.count = kernels.size(),
       .work = [&](size_t index) { return judge(kernels[index]); },
       .finish = [&](size_t index, const batch::JobEnd& end) { replies[index] = reply_from(end, kernels[index]); },
       .tick = tick},
      // Half the cores, because the editor needs some too.
      {.processes = std::max(std::thread::hardware_concurrency() / 2, 1U), .seconds = settings_.seconds + 1});

  for (size_t index = 0; index < kernels.size(); ++index) {
    batch::Reply& reply = replies[index];
    const ir::Span& name = kernels[index].span;
    for (Diagnostic& error : reply.errors) add(std::move(error), name);
    for (Diagnostic& finding : reply.result.findings) add(std::move(finding), name);
    if (!reply.has_verdict) continue;
    std::string text = fmt::format("kernel {}  // {}", reply.result.title(), kv::name(reply.result.verdict));
    for (const std::string& line : reply.result.contract) text += "\n  " + line;
    compilation_.descriptions.push_back({name, name, std::move(text)});
  }
}

const frontend::Description* Analysis::describe(int line, int column) const {
  // A name in a helper is described at each call, and last as it is written. A buffer is described again with its
  // shape.
  const auto& all = compilation_.descriptions;
  const auto found = std::find_if(all.rbegin(), all.rend(), [&](const frontend::Description& each) {
    return each.span.line == line && each.span.column <= column && column < each.span.column + each.span.length;
  });
  return found == all.rend() ? nullptr : &*found;
}

}  // namespace kv::lsp
