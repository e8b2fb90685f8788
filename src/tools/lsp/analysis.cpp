#include "tools/lsp/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "driver/batch/workers.hpp"
#include "driver/fixes/fixes.hpp"
#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/load.hpp"
#include "driver/pipeline/programs.hpp"

namespace kv::lsp {
namespace {

constexpr ir::Span kFileStart = {.line = 1, .column = 1};

batch::Reply reply_from(const batch::JobEnd& end, const ir::Kernel& kernel) {
  using Kind = batch::JobEnd::Kind;
  switch (end.kind) {
    case Kind::Finished: return batch::decode(end.text);
    case Kind::OutOfTime: return {.errors = {pipeline::out_of_time(kernel)}};
    case Kind::OutOfMemory: return {.errors = {pipeline::out_of_memory(kernel)}};
    case Kind::Provisional:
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

const ir::Kernel& Analysis::subject(size_t job) const {
  const std::vector<ir::Kernel>& kernels = compilation_.kernels;
  return job < kernels.size() ? kernels[job] : compilation_.programs[job - kernels.size()].frame;
}

// Runs in a worker.
batch::Reply Analysis::judge(size_t job) const {
  const auto allowed = std::chrono::ceil<std::chrono::microseconds>(std::chrono::duration<double>(settings_.seconds));
  const pipeline::Options options{.deadline = std::chrono::steady_clock::now() + allowed};
  const std::vector<ir::Kernel>& kernels = compilation_.kernels;
  if (job >= kernels.size())
    return batch::reply_with(pipeline::verify(compilation_.programs[job - kernels.size()], options));
  pipeline::Outcome outcome = pipeline::verify(kernels[job], options);
  if (!outcome.error && outcome.result.verdict != Verdict::Proved) {
    fixes::suggest({sources(), kernels[job], settings_.configuration, options}, outcome.result);
  }
  return batch::reply_with(std::move(outcome));
}

void Analysis::verify(const std::function<void()>& tick) {
  std::vector<batch::Reply> replies(job_count());
  batch::run_in_workers(
      {.count = replies.size(),
       .work = [&](size_t job) { return batch::encode(judge(job)); },
       .finish = [&](size_t job, const batch::JobEnd& end) { replies[job] = reply_from(end, subject(job)); },
       .tick = tick},
      // Half the cores, because the editor needs some too.
      {.processes = std::max(std::thread::hardware_concurrency() / 2, 1U), .seconds = settings_.seconds + 1});

  for (size_t job = 0; job < replies.size(); ++job) {
    batch::Reply& reply = replies[job];
    const ir::Span& name = subject(job).span;
    const bool is_program = job >= compilation_.kernels.size();
    for (Diagnostic& error : reply.errors) add(std::move(error), name);
    for (Diagnostic& finding : reply.result.findings) {
      // A program also finds the faults of its kernels, which may be marked already.
      const auto same = [&](const Diagnostic& other) {
        return other.code == finding.code && other.span() == finding.span();
      };
      if (!is_program || std::ranges::none_of(diagnostics_, same)) add(std::move(finding), name);
    }
    if (!reply.has_verdict) continue;
    std::string text = fmt::format("{} {}  // {}", is_program ? "program" : "kernel", reply.result.title(),
                                   kv::name(reply.result.verdict));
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
