// The results of verifying kernels and files, as plain data.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostics/diagnostic.hpp"

namespace kv {

enum class Verdict { Proved, Refuted, Unknown };
std::string_view name(Verdict verdict);

struct PropertyResult {
  enum class Status {
    Proved,
    Refuted,
    Unknown,
    Conditional,  // none of its obligations is open, but they assume that no other property fails first
    Assumed,      // left out by --only
  };
  Status status = Status::Unknown;
  int obligations = 0;
};
std::string_view name(PropertyResult::Status status);

// A launch in host code that was verified, or checked against the contract.
struct LaunchResult {
  std::vector<ir::Span> places;       // as Diagnostic::launch
  std::vector<std::string> contract;  // what it adds to the kernel's
};

struct KernelResult {
  std::string name;
  std::vector<ir::Setting> settings;
  std::string arch;
  ir::Span span;
  Verdict verdict = Verdict::Unknown;
  std::vector<std::string> contract;  // a line an entry
  std::vector<std::string> sizes;     // the names of the sizes
  std::map<Property, PropertyResult> properties;
  std::vector<Diagnostic> findings;  // of kind Refuted or Unknown; empty exactly if the kernel is proved
  std::vector<Diagnostic> notes;
  std::string certificate;             // the file that holds it, if one does
  bool reused = false;                 // a stored certificate was checked, and no proof was searched for
  std::string flags;                   // if its file is compiled in several ways, the first that gives this kernel
  std::vector<Diagnostic> unreported;  // open obligations that `findings` leave out, as they mostly follow from those
  std::vector<LaunchResult> launches;

  std::string title() const;  // "matmul<TILE = 16>"
  bool is_listed() const;     // it has findings, and the baseline lists them all
  std::vector<Property> with_status(PropertyResult::Status status) const;
};

// A file or folder that could hold kernels, and was not verified.
struct PassedOver {
  enum class Reason { Emitted, Excluded, Hidden, Link, Special, Header };
  std::string path;
  Reason reason = Reason::Excluded;
  auto operator<=>(const PassedOver&) const = default;
};
std::string_view name(PassedOver::Reason reason);

struct BaselineResult {
  // An entry that no longer occurs.
  struct Absent {
    std::string file, input, kernel, property, verdict;
    std::vector<std::string> source;
  };
  std::string path;
  bool is_updated = false;
  std::vector<Absent> absent;
};

struct FileResult {
  std::string path;                // empty for what concerns the whole run
  Sources sources;                 // what the spans refer to; empty for a certificate or an unreadable file
  std::vector<Diagnostic> errors;  // of kind Input or Internal
  std::vector<KernelResult> kernels;
  std::vector<PassedOver> passed_over;     // only of the whole run
  std::vector<Diagnostic> notes;           // those of no kernel that is reported
  std::optional<BaselineResult> baseline;  // only of the whole run

  const std::string& path_of(const ir::Span& span) const;
};

enum class ExitStatus { Success = 0, Refuted = 1, BadInput = 2, Unknown = 3, Internal = 4 };

struct Summary {
  int files = 0, proved = 0, refuted = 0, unknown = 0, input_errors = 0, internal_errors = 0, reused = 0;
  int listed_refuted = 0, listed_unknown = 0;  // among `refuted` and `unknown`
  std::map<PassedOver::Reason, int> passed_over;

  void add(const FileResult& file);
  int kernels() const { return proved + refuted + unknown; }
  int listed() const { return listed_refuted + listed_unknown; }
  ExitStatus status() const;
};
Summary summarise(const std::vector<FileResult>& files);

}  // namespace kv
