// Draws results in each output format. docs/cli.md describes the formats.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostics/results.hpp"

namespace kv::report {

struct TextStyle {
  bool colour = false;
  bool brief = false;  // leaves out the contracts of proved kernels and the threads' histories
};

// `file` gives the paths and source lines.
std::string text(const Diagnostic& diagnostic, const FileResult& file, const TextStyle& style = {});
std::string text(const KernelResult& kernel, const FileResult& file, const TextStyle& style = {});
std::string text(const Summary& summary, const TextStyle& style = {});
// What follows the last kernel: the baseline's entries that no longer occur, and the summary.
std::string ending(const std::vector<FileResult>& files, const TextStyle& style = {});

// Whole documents.
std::string text(const std::vector<FileResult>& files);
std::string json(const std::vector<FileResult>& files);
std::string sarif(const std::vector<FileResult>& files);
std::string junit(const std::vector<FileResult>& files);
std::string github(const std::vector<FileResult>& files);
std::string html(const std::vector<FileResult>& files);

// Whether a file holds one of those documents.
bool is_report(std::string_view contents);

}  // namespace kv::report
