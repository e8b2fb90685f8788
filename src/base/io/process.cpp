#include "base/io/process.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "base/io/files.hpp"

namespace kv::io {

MemoryFile::MemoryFile(std::string_view contents) : descriptor_(memfd_create("kverify", 0)) {
  if (descriptor_ < 0 || pwrite(descriptor_, contents.data(), contents.size(), 0) != std::ssize(contents)) {
    throw std::system_error(errno, std::generic_category(), "cannot make a file in memory");
  }
}

MemoryFile::~MemoryFile() { close(descriptor_); }

std::string MemoryFile::path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
std::string MemoryFile::contents() const { return io::read_file(path()); }

Process::Process(const std::vector<std::string>& words, std::string_view input) : in_(input) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start " + words.front());
  if (id_ > 0) return;
  // The parent may have died before the request.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(127);
  dup2(in_.descriptor(), STDIN_FILENO);
  dup2(out_.descriptor(), STDOUT_FILENO);
  dup2(err_.descriptor(), STDERR_FILENO);
  execvp(arguments.front(), arguments.data());
  _exit(127);
}

Process::~Process() {
  if (id_ <= 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

Finished Process::wait() {
  int status = 0;
  while (waitpid(id_, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "cannot wait for a program");
  }
  id_ = 0;
  const int signal = WIFEXITED(status) ? 0 : WTERMSIG(status);
  return {signal == 0 ? WEXITSTATUS(status) : 128 + signal, out_.contents(), err_.contents(), signal};
}

}  // namespace kv::io
