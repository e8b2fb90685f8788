#include "driver/batch/workers.hpp"

#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <list>
#include <system_error>
#include <utility>
#include <vector>

namespace kv::batch {
namespace {

constexpr int kPollMilliseconds = 20;

// Calls `move` until all the bytes have gone through. False if the other end is gone.
template <class Byte, class Move>
bool transfer_all(Byte* data, size_t size, const Move& move) {
  while (size > 0) {
    const ssize_t count = move(data, size);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    data += count;
    size -= count;
  }
  return true;
}

bool send_all(int socket, const void* data, size_t size) {
  return transfer_all(static_cast<const char*>(data), size,
                      [&](const char* at, size_t left) { return send(socket, at, left, MSG_NOSIGNAL); });
}

bool receive_all(int socket, void* data, size_t size) {
  return transfer_all(static_cast<char*>(data), size, [&](char* at, size_t left) { return recv(socket, at, left, 0); });
}

JobEnd attempt(const Jobs& jobs, size_t job) {
  try {
    return {JobEnd::Kind::Finished, jobs.work(job)};
  } catch (const std::bad_alloc&) {
    return {JobEnd::Kind::OutOfMemory};
  } catch (const std::exception& error) {
    return {JobEnd::Kind::Failed, error.what()};
  }
}

int socket_to_caller = -1;  // in a worker

void tell_caller(const JobEnd& end) {
  const size_t size = end.text.size();
  send_all(socket_to_caller, &end.kind, sizeof end.kind);
  send_all(socket_to_caller, &size, sizeof size);
  send_all(socket_to_caller, end.text.data(), size);
}

[[noreturn]] void serve(int socket, const Jobs& jobs) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  socket_to_caller = socket;
  for (size_t job = 0; receive_all(socket, &job, sizeof job);) tell_caller(attempt(jobs, job));
  _exit(0);
}

// A field of the process's status, plus what its descendants, such as the importer and Clang, have resident.
int64_t kilobytes_of(pid_t process, std::string_view field) {
  const std::string id = std::to_string(process);
  int64_t kilobytes = 0;
  std::ifstream status("/proc/" + id + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) kilobytes = std::stoll(line.substr(field.size()));
  }
  std::ifstream children("/proc/" + id + "/task/" + id + "/children");
  for (pid_t child = 0; children >> child;) kilobytes += kilobytes_of(child, "VmRSS:");
  return kilobytes;
}

class Worker {
 public:
  explicit Worker(const Jobs& jobs) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 || (process_ = fork()) < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot start a worker process");
    }
    socket_ = ends[process_ == 0 ? 1 : 0];
    close(ends[process_ == 0 ? 0 : 1]);
    if (process_ == 0) serve(socket_, jobs);
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    close(socket_);
    if (process_ > 0) stop();
  }

  int socket() const { return socket_; }
  size_t job() const { return job_; }

  void start(size_t job) {
    job_ = job;
    started_ = std::chrono::steady_clock::now();
    send_all(socket_, &job, sizeof job);
  }

  // How the job ended, if it has.
  std::optional<JobEnd> poll(bool has_spoken, const WorkerLimits& limits) {
    std::optional<JobEnd> end = news(has_spoken, limits);
    if (!end) return end;
    std::optional<JobEnd> earlier = std::exchange(provisional_, std::nullopt);
    if (end->kind == JobEnd::Kind::Provisional) return std::exchange(provisional_, std::move(end));
    const bool met_limit = end->kind == JobEnd::Kind::OutOfTime || end->kind == JobEnd::Kind::OutOfMemory;
    return met_limit && earlier ? earlier : end;
  }

 private:
  std::optional<JobEnd> news(bool has_spoken, const WorkerLimits& limits) {
    if (kilobytes_of(process_, "VmHWM:") / 1024 >= limits.megabytes) return JobEnd{JobEnd::Kind::OutOfMemory};
    if (has_spoken) return receive();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started_;
    if (limits.seconds && elapsed.count() > *limits.seconds) return JobEnd{JobEnd::Kind::OutOfTime};
    return std::nullopt;
  }

  JobEnd receive() {
    JobEnd end;
    size_t size = 0;
    if (receive_all(socket_, &end.kind, sizeof end.kind) && receive_all(socket_, &size, sizeof size)) {
      end.text.resize(size);
      if (receive_all(socket_, end.text.data(), size)) return end;
    }
    const int status = stop();
    if (!WIFSIGNALED(status)) return {JobEnd::Kind::Failed, "exit status " + std::to_string(WEXITSTATUS(status))};
    // That is how the system ends a process when memory runs out.
    if (WTERMSIG(status) == SIGKILL) return {JobEnd::Kind::OutOfMemory};
    return {JobEnd::Kind::Failed, strsignal(WTERMSIG(status))};
  }

  int stop() {
    int status = 0;
    kill(process_, SIGKILL);
    waitpid(process_, &status, 0);
    process_ = -1;
    return status;
  }

  pid_t process_ = -1;
  int socket_ = -1;
  size_t job_ = 0;
  std::optional<JobEnd> provisional_;
  std::chrono::steady_clock::time_point started_;
};

}  // namespace

void fall_back_on(std::string text) { tell_caller({JobEnd::Kind::Provisional, std::move(text)}); }

void run_in_workers(const Jobs& jobs, const WorkerLimits& limits) {
  malloc_trim(0);             // a worker starts with all that its parent has resident
  std::list<Worker> workers;  // all of them busy
  size_t next = 0;
  while (next < jobs.count || !workers.empty()) {
    while (next < jobs.count && workers.size() < limits.processes) workers.emplace_back(jobs).start(next++);

    std::vector<pollfd> sockets;
    for (const Worker& worker : workers) sockets.push_back({worker.socket(), POLLIN, 0});
    poll(sockets.data(), sockets.size(), kPollMilliseconds);

    std::vector<std::pair<size_t, JobEnd>> ended;
    auto worker = workers.begin();
    for (const pollfd& socket : sockets) {
      const auto current = worker++;
      std::optional<JobEnd> end = current->poll(socket.revents != 0, limits);
      if (!end) continue;
      ended.emplace_back(current->job(), std::move(*end));
      if (ended.back().second.kind == JobEnd::Kind::Finished && next < jobs.count) {
        current->start(next++);
      } else {
        workers.erase(current);
      }
    }
    for (auto& [job, end] : ended) jobs.finish(job, std::move(end));
    jobs.tick();
  }
}

}  // namespace kv::batch
