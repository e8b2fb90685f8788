#include "driver/batch/workers.hpp"

#include <unistd.h>

#include "support/catch.hpp"

namespace kv::batch {

TEST_CASE("a job that throws, crashes, hangs or grows costs no other job") {
  const auto work = [](size_t job) -> std::string {
    if (job == 1) throw std::runtime_error("thrown");
    if (job == 2) _exit(7);
    if (job == 0 || job == 6) fall_back_on("so far");
    if (job == 3 || job == 6) pause();
    if (job == 4) return std::string(size_t{300} << 20, 'x').substr(0, job);
    return std::string(1 << 20, 'a') + std::to_string(job);
  };
  std::vector<JobEnd> ends(7);
  run_in_workers({ends.size(), work, [&](size_t job, JobEnd end) { ends.at(job) = std::move(end); }},
                 {.processes = 2, .seconds = 3, .megabytes = 200});
  CHECK(ends[0].text.ends_with("a0"));
  CHECK((ends[1].kind == JobEnd::Kind::Failed && ends[1].text == "thrown"));
  CHECK((ends[2].kind == JobEnd::Kind::Failed && ends[2].text == "exit status 7"));
  CHECK(ends[3].kind == JobEnd::Kind::OutOfTime);
  CHECK(ends[4].kind == JobEnd::Kind::OutOfMemory);
  CHECK((ends[6].kind == JobEnd::Kind::Provisional && ends[6].text == "so far"));
  CHECK(ends[5].text.ends_with("a5"));
}

}  // namespace kv::batch
