#include "language/imported/client.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <system_error>

namespace kv::imported {
namespace {

constexpr int kCannotStart = 127;

[[noreturn]] void fail_to_run() {
  throw std::system_error(errno, std::generic_category(), "cannot run kverify-import");
}

// Unlike a pipe, it never makes either side wait.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("kverify-import", MFD_CLOEXEC)) {
    if (descriptor_ < 0) fail_to_run();
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void fill(std::string_view bytes) const {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count = pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
      if (count <= 0) fail_to_run();
      done += count;
    }
  }

  std::string contents() const {
    std::string bytes(lseek(descriptor_, 0, SEEK_END), '\0');
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count = pread(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
      if (count <= 0) fail_to_run();
      done += count;
    }
    return bytes;
  }

 private:
  int descriptor_;
};

std::string importer_path() {
  std::error_code ignored;
  const auto path = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / "kverify-import";
  if (!is_regular_file(path, ignored)) {
    throw UsageError("reading CUDA needs `" + path.string() +
                     "`, which is built only where Clang and LLVM are found; see docs/import.md");
  }
  return path.string();
}

int wait_status(const std::string& program, const std::array<MemoryFile, 3>& streams) {
  const pid_t parent = getpid(), child = fork();
  if (child < 0) fail_to_run();
  if (child == 0) {
    // A worker that passes a limit is killed, and must take the importer with it.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(kCannotStart);
    for (int stream = 0; stream < 3; ++stream) dup2(streams[stream].descriptor(), stream);
    execl(program.c_str(), program.c_str(), nullptr);
    _exit(kCannotStart);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) fail_to_run();
  }
  return status;
}

}  // namespace

lifted::File run_importer(const lifted::Request& request) {
  const std::string program = importer_path();
  const std::array<MemoryFile, 3> streams;
  streams[STDIN_FILENO].fill(lifted::encode(request));
  const int status = wait_status(program, streams);
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return lifted::decode_file(streams[STDOUT_FILENO].contents());

  std::string complaint = streams[STDERR_FILENO].contents();
  complaint.erase(complaint.find_last_not_of('\n') + 1);
  if (!complaint.empty()) complaint.insert(0, ": ");
  if (WIFEXITED(status)) throw UsageError("`" + program + "` failed" + complaint);
  if (WTERMSIG(status) == SIGKILL) throw std::bad_alloc();  // that is how the system ends one that takes too much
  throw std::runtime_error(std::string("kverify-import: ") + strsignal(WTERMSIG(status)) + complaint);
}

}  // namespace kv::imported
