// What a worker sends back when it has loaded one file in one configuration.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostics/results.hpp"
#include "language/imported/imported.hpp"

namespace kv::batch {

struct Subject {
  ir::Kernel kernel;  // unused for a program, and for CUDA
  std::optional<program::Program> program = {};
  std::optional<imported::Kernel> cuda = {};
};

// Whether the verified file launches a CUDA kernel. That does not matter if the kernel states its launch.
enum class HostUse { Irrelevant, Launched, Idle };

struct Survey {
  struct Entry {
    KernelResult outline;  // with the verdict unknown
    std::string subject;   // encoded, for only the worker that verifies it to decode
    HostUse use = HostUse::Irrelevant;
  };
  Sources sources;
  std::vector<std::string> files_read;
  std::vector<Diagnostic> errors;
  std::set<std::string> settings_used;
  std::vector<Entry> entries;
  bool is_stale = false;  // of a certificate
};

// Runs in a worker. `configuration.only` may be any name that a report prints.
Survey survey(const std::string& path, const frontend::Options& configuration, const imported::Options& cuda);

std::string encode(const Subject& subject);
std::string encode(const Survey& survey);
Subject decode_subject(std::string_view bytes);
Survey decode_survey(std::string_view bytes);

}  // namespace kv::batch
