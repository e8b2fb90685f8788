// Phrases that several formats share.
#pragma once

#include <string>
#include <vector>

#include "base/diagnostics/results.hpp"

namespace kv::report {

std::string counted(int count, std::string_view noun);  // "1 kernel", "2 kernels"
std::string names(const std::vector<Property>& properties);

// A line that lists what --only left out; empty if nothing.
std::string assumptions(const std::vector<FileResult>& files);

// "3 passed over (1 emitted, 2 hidden)", or nothing.
std::string omissions(const Summary& summary);

// Null without --baseline.
const BaselineResult* baseline_of(const std::vector<FileResult>& files);

// A sentence for each entry of the baseline that no longer occurs.
std::string absence(const BaselineResult::Absent& entry, const BaselineResult& baseline);
std::vector<std::string> absences(const std::vector<FileResult>& files);

// The header that holds the kernel, or else the file as the user named it.
const std::string& kernel_path(const KernelResult& kernel, const FileResult& file);

// "a.kv:14:7", or the path alone if the span is no place.
std::string place(const FileResult& file, const ir::Span& span);
std::string kernel_place(const KernelResult& kernel, const FileResult& file);  // with no column

// "k.cu:12, called from k.cu:40"
std::string launch_place(const std::vector<ir::Span>& places, const FileResult& file);
std::vector<std::string> launch_lines(const KernelResult& kernel, const FileResult& file, bool with_contracts);

// The launch, the notes, the help and the fixes, a line each.
std::vector<std::string> remarks(const Diagnostic& diagnostic, const FileResult& file);

// The message, the labels and the remarks, for formats that show the source themselves.
std::string prose(const Diagnostic& diagnostic, const FileResult& file);

// Every diagnostic of the file in the order of the text report, with its kernel if it has one. Repeated notes are left
// out.
struct Entry {
  const Diagnostic& diagnostic;
  const KernelResult* kernel;
};
std::vector<Entry> entries(const FileResult& file);

}  // namespace kv::report
