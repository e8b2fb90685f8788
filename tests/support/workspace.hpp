// A scratch folder in which a test runs the built programs as a user would.
#pragma once

#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace kv::test {

inline std::string contents(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

inline std::string shell_word(const std::string& word) { return "'" + replaced(word, "'", "'\\''") + "'"; }

struct Execution {
  int status = -1;
  std::string out, err;
};

class Workspace {
 public:
  Workspace() {
    std::string pattern = (std::filesystem::temp_directory_path() / "kverify-test-XXXXXX").string();
    if (!mkdtemp(pattern.data())) throw std::runtime_error("cannot make a scratch folder");
    root_ = pattern;
    std::filesystem::create_directory(*this / "");
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return root_ / "work" / name; }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((*this / name).parent_path());
    std::ofstream(*this / name, std::ios::binary) << text;
  }
  std::string read(const std::string& name) const { return contents(*this / name); }

  // The files directly in the folder, sorted.
  std::vector<std::string> list(const std::string& folder) const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(*this / folder)) {
      if (entry.is_regular_file()) names.push_back(entry.path().filename().string());
    }
    std::ranges::sort(names);
    return names;
  }

  // Runs a shell command in the folder, with the built programs on the PATH.
  Execution run(const std::string& command) const {
    const char* build = std::getenv("KVERIFY_BUILD_DIR");
    const std::string programs = std::filesystem::absolute(build ? build : "build").string();
    const std::string script = "cd " + shell_word(*this / "") + " && PATH=" + shell_word(programs) + ":$PATH && {\n" +
                               command + "\n} </dev/null >../out 2>../err";
    const int status = std::system(script.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, contents(root_ / "out"), contents(root_ / "err")};
  }

 private:
  std::filesystem::path root_;
};

// The stored text. With KVERIFY_UPDATE_SNAPSHOTS set, `actual` is stored first.
inline std::string snapshot(const std::filesystem::path& path, const std::string& actual) {
  if (std::getenv("KVERIFY_UPDATE_SNAPSHOTS")) std::ofstream(path, std::ios::binary) << actual;
  return contents(path);
}

}  // namespace kv::test
