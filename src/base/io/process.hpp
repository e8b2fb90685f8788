// Programs whose input and output stay in memory, so that no way of ending leaves a file behind.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace kv::io {

// A file without a name. The programs that are started while it lives can open it by path().
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents = {});
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  int descriptor() const { return descriptor_; }
  std::string path() const;
  std::string contents() const;

 private:
  int descriptor_;
};

struct Finished {
  int status = 0;  // as a shell gives it: 127 if there is no such program, 128 + N after signal N
  std::string out, err;
  int signal = 0;  // that ended it, if one did
};

// It dies with this program.
class Process {
 public:
  explicit Process(const std::vector<std::string>& words, std::string_view input = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  Finished wait();

 private:
  MemoryFile in_, out_, err_;
  pid_t id_ = 0;
};

}  // namespace kv::io
