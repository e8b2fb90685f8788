// Runs Clang on the user's file until it compiles.
#pragma once

#include <memory>

#include "importer/compile/messages.hpp"
#include "importer/compile/precompiled.hpp"
#include "importer/compile/toolchain.hpp"
#include "importer/compile/user_files.hpp"

namespace kv::importer {

// The file does not compile.
struct CompileErrors {
  std::vector<InputError> errors;
};

struct Bitcode {
  std::string device, host;
  std::vector<Message> warnings;  // of the device side
};

class Compiler {
 public:
  Compiler(const lifted::Request& request, const Toolchain& toolchain, Places& places);

  struct ProbePlace {
    UserFile* file;  // null for the end of the main file
    int token;       // before which it stands
    bool may_move;   // to that end, if it does not compile here
  };
  // Asks for the device's variable probe_name(N), where N is the result. One that does not compile is left out.
  int probe(const std::string& type, const std::string& value, const ProbePlace& place = {});
  static std::string probe_name(int number);
  // For the probes at the end of the main file.
  void include(const std::string& header) { probe_headers_.insert(header); }
  // Why the probe is left out.
  const std::string& failure_of(int number) const { return probes_[number].failure; }

  // Both throw CompileErrors.
  Bitcode compile(bool with_host);
  std::string preprocess();

  // nvcc lays `long double` out as the host does, and computes with it as with `double`. Clang can do only one.
  bool narrows_long_double() const { return narrows_long_double_; }
  UserFiles& files() { return files_; }
  const std::vector<std::string>& included() const { return included_; }

 private:
  struct Probe {
    std::string declaration, failure;
    ProbePlace place;
    bool is_in_place = false;

    void fail(const std::string& reason) {
      if (!std::exchange(is_in_place, false) || !place.may_move) failure = reason;
    }
  };
  struct Run {
    Side side = Side::Device;
    io::Finished finished;
    Messages messages;
  };

  std::vector<Run> run_once(const std::vector<Side>& sides, const std::vector<std::string>& action);
  std::vector<Run> run(const std::vector<Side>& sides, const std::vector<std::string>& action);
  std::vector<std::string> probe_options(Side side) const;
  std::vector<std::string> command(Side side) const;
  PrecompiledShim& shim(Side side);
  // Each tells whether another run could end differently.
  bool add_unexpected_headers(const Run& run);
  bool mend(const Run& run);
  bool mend(const Message& error, std::set<int>& moved_probes);
  bool edit_against(const Message& error, const Message& at);
  bool edit_against(const Message& error, UserFile& file, int place);
  bool move_probes_after(const Message& error);
  CompileErrors errors_of(const Run& run);

  const lifted::Request& request_;
  const Toolchain& toolchain_;
  Places& places_;
  std::string path_, standard_ = "gnu++17";
  UserFiles files_;
  std::map<std::string, std::string> texts_;                   // of the last run
  std::map<std::vector<std::string>, PrecompiledShim> shims_;  // by command
  std::vector<Probe> probes_;
  std::set<std::string> probe_headers_;
  std::set<std::pair<const UserFile*, int>> mended_;
  std::vector<std::string> included_;
  bool renames_assert_fail_ = false, narrows_long_double_ = false;
};

}  // namespace kv::importer
