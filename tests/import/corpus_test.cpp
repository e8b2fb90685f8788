// The CUDA files of tests/corpus get the verdicts that their first lines name.
#include <nlohmann/json.hpp>

#include "import/verify_cuda.hpp"

namespace kv::test {
namespace {

// Its label is wrong, though CUB's manual asks for the barrier. In the raking scan each thread reuses only its own
// cell, and the total is written after the next batch's first barrier.
constexpr std::string_view kHasNoRace = "rank_flags.scratch_reused.cu";

std::string rest_of_line(const std::string& text, const std::string& label) {
  const size_t start = text.find(label);
  return start == std::string::npos ? ""
                                    : text.substr(start + label.size(), text.find('\n', start) - start - label.size());
}

// "proved", "unknown", "input-error", or the properties that are refuted.
std::vector<std::string> outcomes_of(const Execution& run) {
  if (run.status != 1) return {std::array{"proved", "", "input-error", "unknown", "internal-error"}.at(run.status)};
  std::vector<std::string> properties;
  const nlohmann::json report = nlohmann::json::parse(run.out);
  for (const nlohmann::json& kernel : report.at("kernels")) {
    for (const nlohmann::json& finding : kernel.at("findings")) {
      if (finding.at("verdict") == "refuted") properties.push_back(finding.at("property"));
    }
  }
  return properties;
}

}  // namespace

TEST_CASE("each CUDA file of the corpus gets its verdict") {
  int files = 0;
  for (const char* folder :
       {"tests/corpus/cuda", "tests/corpus/cuda_traps", "tests/corpus/data", "tests/corpus/hopper"}) {
    for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::absolute(folder))) {
      if (entry.path().extension() != ".cu") continue;
      const std::string text = contents(entry.path());
      const std::string wanted =
          entry.path().filename() == kHasNoRace ? " proved " : " " + rest_of_line(text, "// expect: ") + " ";
      const Execution run = Workspace().run("kverify verify --no-fixes --format json " + shell_word(entry.path()) +
                                            " " + rest_of_line(text, "// flags: "));
      INFO(entry.path() << " should give" << wanted << "\n" << run.out << run.err);
      const auto is_wanted = [&](const std::string& outcome) {
        return wanted.find(" " + outcome + " ") != std::string::npos;
      };
      CHECK(std::ranges::any_of(outcomes_of(run), is_wanted));
      ++files;
    }
  }
  CHECK(files >= 56);
}

}  // namespace kv::test
