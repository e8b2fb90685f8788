#include "base/io/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <boost/algorithm/string/predicate.hpp>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/diagnostics/input_error.hpp"
#include "base/io/destination.hpp"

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
    for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) sigaddset(&held, signal);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// These give 0 or an errno value.

int write_all(int descriptor, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t count = write(descriptor, contents.data(), contents.size());
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) contents.remove_prefix(count);
  }
  return 0;
}

int write_and_close(int descriptor, std::string_view contents) {
  if (descriptor < 0) return errno;
  const int code = write_all(descriptor, contents);
  return close(descriptor) != 0 && code == 0 ? errno : code;
}

int replace(const fs::path& target, std::string_view contents, std::optional<fs::perms> permissions) {
  std::error_code ignored;
  if (const fs::file_status before = fs::status(target, ignored); fs::exists(before))
    permissions = before.permissions();
  const auto mode = static_cast<mode_t>(permissions.value_or(fs::perms{0666}));

  const Uninterrupted uninterrupted;
  static std::atomic<int> serial = 0;
  fs::path temporary;
  int descriptor = -1;
  do {
    temporary =
        target.parent_path() / (".kverify-" + std::to_string(getpid()) + "-" + std::to_string(serial++) + ".tmp");
    descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0) return errno;
  if (permissions) fchmod(descriptor, mode);  // whatever the umask
  int code = write_and_close(descriptor, contents);
  if (code == 0 && std::rename(temporary.c_str(), target.c_str()) != 0) code = errno;
  if (code != 0) fs::remove(temporary, ignored);
  return code;
}

}  // namespace

bool has_ending(const fs::path& path, std::string_view ending) {
  return boost::iequals(path.extension().native(), ending, std::locale::classic());
}

std::string read_file(const fs::path& path, uint64_t limit) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail("read", path, errno);
  std::string contents;
  std::error_code no_size;
  if (const uint64_t size = fs::file_size(path, no_size); !no_size && size <= limit) contents.reserve(size);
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

void write_file(const fs::path& path, std::string_view contents, std::optional<fs::perms> permissions) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on the size of files is then an error like a full disk
  const Destination destination = destination_of(path);
  int code = 0;
  switch (destination.kind) {
    case Destination::Kind::File: code = replace(destination.path, contents, permissions); break;
    case Destination::Kind::Stream:
      code = write_and_close(open(path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC), contents);
      break;
    case Destination::Kind::Descriptor: code = write_all(destination.descriptor, contents); break;
  }
  if (code != 0) fail("write", path, code);
}

void write_stdout(std::string_view contents) {
  if (std::fwrite(contents.data(), 1, contents.size(), stdout) != contents.size() || std::fflush(stdout) != 0) {
    fail("write", "standard output", errno);
  }
}

}  // namespace kv::io
