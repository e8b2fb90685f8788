#include "driver/batch/repeats.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "driver/batch/paths.hpp"

namespace kv::batch {
namespace {

std::string place_key(const ir::Span& span, const FileResult& file) {
  return fmt::format("{}:{}:{}\n", entry_of(file.path_of(span)).string(), span.line, span.column);
}

std::string diagnostic_key(const Diagnostic& diagnostic, const FileResult& file) {
  std::string key = fmt::format("{} {} {} {}\n", static_cast<int>(diagnostic.kind),
                                static_cast<int>(diagnostic.listing), name(diagnostic.code), diagnostic.message);
  for (const Label& label : diagnostic.labels) key += place_key(label.span, file);
  return key;
}

}  // namespace

bool Repeats::is_repeat(const KernelResult& kernel, const FileResult& file) {
  std::string key = fmt::format("{}{} {} {}\n{}\n", place_key(kernel.span, file), kernel.title(), kernel.arch,
                                name(kernel.verdict), fmt::join(kernel.contract, "\n"));
  for (const auto& [property, result] : kernel.properties) key += name(result.status);
  for (const Diagnostic& finding : kernel.findings) key += diagnostic_key(finding, file);
  for (const LaunchResult& launch : kernel.launches) key += fmt::format("{}\n", fmt::join(launch.contract, "\n"));
  return kernels_.try_emplace(std::move(key), &file).first->second != &file;
}

void Repeats::mark_notes(KernelResult& kernel, const FileResult& file) {
  for (Diagnostic& note : kernel.notes) {
    // That a barrier can go is said of one kernel in one configuration.
    note.is_repeat = note.code != Cause::RemovableBarrier && !notes_.insert(diagnostic_key(note, file)).second;
  }
}

}  // namespace kv::batch
