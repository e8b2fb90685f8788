#include "base/io/files.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/diagnostics/input_error.hpp"

namespace kv::io {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail(const char* verb, const fs::path& path, int code) {
  throw UsageError("cannot " + std::string(verb) + " `" + path.string() +
                   "`: " + std::generic_category().message(code));
}

// Holds back the signals that end a run until the scope ends.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&held, signal);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// Gives 0 or an errno value.
int store(const fs::path& path, std::string_view contents) {
  File file(std::fopen(path.c_str(), "wb"));
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size()) return errno;
  return std::fclose(file.release()) == 0 ? 0 : errno;
}

}  // namespace

std::string read_file(const fs::path& path, uint64_t limit) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail("read", path, errno);
  std::string contents;
  std::array<char, 1 << 16> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    contents.append(chunk.data(), count);
    if (contents.size() > limit) {
      throw UsageError("`" + path.string() + "` is larger than the limit of " + std::to_string(limit) + " bytes");
    }
  }
  if (std::ferror(file.get())) fail("read", path, errno);
  return contents;
}

void write_file(const fs::path& path, std::string_view contents) {
  std::error_code error;
  const fs::file_status before = fs::status(path, error);
  if (fs::exists(before) && !fs::is_regular_file(before)) {
    if (const int code = store(path, contents)) fail("write", path, code);
    return;
  }
  const fs::path target = fs::exists(before) ? fs::canonical(path) : path;
  static std::atomic<int> serial = 0;
  const fs::path temporary =
      target.parent_path() / (".kverify-" + std::to_string(getpid()) + "-" + std::to_string(serial++) + ".tmp");

  const Uninterrupted uninterrupted;
  int code = store(temporary, contents);
  if (code == 0 && fs::exists(before)) fs::permissions(temporary, before.permissions(), error);
  if (code == 0 && std::rename(temporary.c_str(), target.c_str()) != 0) code = errno;
  if (code != 0) {
    fs::remove(temporary, error);
    fail("write", path, code);
  }
}

void write_stdout(std::string_view contents) {
  if (std::fwrite(contents.data(), 1, contents.size(), stdout) != contents.size() || std::fflush(stdout) != 0) {
    fail("write", "standard output", errno);
  }
}

}  // namespace kv::io
