// Options and steps that several subcommands share.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/io/outputs.hpp"
#include "checker/program/check.hpp"
#include "language/frontend/frontend.hpp"
#include "tools/cli/command.hpp"

namespace kv::cli {

// --kernel, --set and --arch.
struct KernelOptions {
  std::optional<std::string> kernel;
  std::vector<std::string> settings;
  std::optional<std::string> arch;

  // With `kernels`, --kernel repeats and its values go there.
  void add_to(Command& command, std::vector<std::string>* kernels = nullptr);

  // Every combination of the --set lists, the last name varying fastest.
  std::vector<frontend::Options> configurations() const;
  // Throws UsageError if --set holds a list.
  frontend::Options configuration() const;
};

struct LoadedKernel {
  std::string path;
  Sources sources;                          // empty if the file is a certificate
  ir::Kernel kernel;                        // valid, with its slots planned
  frontend::Options options;                // what it was compiled with
  std::optional<std::string> certificate;   // the file's text, if it is one; not checked yet
  std::optional<program::Program> program;  // if set, `kernel` is its frame
  bool is_stale = false;                    // the certificate's proofs follow other rules
};

// The one kernel or program that a source file or certificate and the options name. Without --kernel, a file's programs
// come before its kernels. Prints any errors and throws Exit.
LoadedKernel load_kernel_or_program(const std::string& path, const KernelOptions& options);

// Declares the file and its imports as inputs.
void declare_inputs(io::Outputs& outputs, const LoadedKernel& loaded);
Option force_option(bool& force);

// Proves the kernel, or checks it if it came in a certificate that is not stale. If it is not proved, prints on
// standard error what `verify` would, and throws Exit with the status of `verify`.
checker::Accepted require_proof(const LoadedKernel& loaded);
program::Accepted require_program_proof(const LoadedKernel& loaded);
// Likewise, but an unknown verdict prints nothing and gives nothing.
std::optional<checker::Accepted> proof_unless_unknown(const LoadedKernel& loaded);
std::optional<program::Accepted> program_proof_unless_unknown(const LoadedKernel& loaded);

// Prints on standard error, in colour where that is wanted.
void print_diagnostic(const Diagnostic& diagnostic, const std::string& path, const Sources& sources);

// Says on standard error that the proofs in a stale certificate are not used.
void note_stale(const std::string& path);

// Splits the value of `option` at its first "=". Throws UsageError if either side is empty.
std::pair<std::string, std::string> split_assignment(const std::string& option, const std::string& text);
std::vector<std::string> split_list(const std::string& text);  // at commas

// `what` is the start of the message of the UsageError, such as "--size M".
int64_t parse_integer(const std::string& what, const std::string& text);
double parse_real(const std::string& what, const std::string& text);
Property parse_property(const std::string& text);
std::set<Property> parse_properties(const std::vector<std::string>& lists);  // the values of --only

}  // namespace kv::cli
