// Each file of tests/import/pipelines is proved. Its lines `// twin STATUS "PART" OLD ~> NEW ~~ OLD ~> NEW` make other
// forms of it, right and faulty, and say what is reported of each.
#include <regex>

#include "import/verify_cuda.hpp"

namespace kv::test {
namespace {

struct Twin {
  int status = 0;
  std::string part, edits;
};

struct Family {
  explicit Family(const std::string& name) {
    const std::regex form(R"re(// twin (\d) "(.*?)" (.*))re");
    std::istringstream lines(contents("tests/import/pipelines/" + name + ".cu"));
    for (std::string line; std::getline(lines, line);) {
      std::smatch match;
      if (std::regex_match(line, match, form)) {
        twins.push_back({std::stoi(match[1]), match[2], match[3]});
      } else {
        text += line + "\n";
      }
    }
  }

  std::string edited(const std::string& edits) const {
    const std::regex form("(.+?) ~> ?(.*?) ?(~~ |$)");
    std::string result = text;
    for (std::sregex_iterator edit(edits.begin(), edits.end(), form), end; edit != end; ++edit) {
      const size_t at = result.find(edit->str(1));
      REQUIRE(at != std::string::npos);
      result.replace(at, edit->length(1), edit->str(2));
    }
    return result;
  }

  std::string text;
  std::vector<Twin> twins = {{0, "1 proved", ""}};
};

std::string for_hopper() {
  return " --arch sm_90 -I " + shell_word(std::filesystem::absolute("tests/import/pipelines"));
}

Execution after_import(const std::string& text, const std::string& command) {
  const Workspace folder;
  folder.write("k.cu", text);
  return folder.run("kverify import k.cu -o k.kv" + for_hopper() + " && " + command);
}

}  // namespace

TEST_CASE("each form of a pipeline gets its verdict") {
  const Family family(GENERATE(as<std::string>(), "waits", "library_barrier", "parts", "named_barriers", "clusters",
                               "multicast", "roles", "tensor_maps", "products", "product_registers", "narrow_floats"));
  CHECK(family.twins.size() > 1);
  for (const auto& [status, part, edits] : family.twins) {
    INFO(edits);
    check_outcome(verify_cuda(family.edited(edits), "--no-fixes" + for_hopper()), status, part);
  }
}

TEST_CASE("a pipeline keeps its faults when only races are checked") {
  const std::string options = "--no-fixes --only race" + for_hopper();
  const Family products("products");
  check_outcome(verify_cuda(products.text, options), 0, "1 proved");
  check_outcome(verify_cuda(products.edited("product_wait(); ~>"), options), 1, "error[race]");
}

TEST_CASE("a pipeline needs its target") {
  const std::string options = replaced(for_hopper(), "sm_90", "sm_80");
  check_outcome(verify_cuda(Family("waits").text, options), 3, "an mbarrier");
}

TEST_CASE("libcu++ compiles with NDEBUG") {
  check_outcome(verify_cuda("#include <cuda/barrier>\n__global__ void k() {}\n", std::string(kRaces) + " -D NDEBUG"), 0,
                "1 proved");
}

TEST_CASE("an imported pipeline keeps its verdict in the kernel language") {
  const std::string verify = "kverify verify --no-fixes k.kv";
  for (const char* name : {"waits", "parts", "named_barriers", "multicast", "roles", "narrow_floats"}) {
    INFO(name);
    check_outcome(after_import(Family(name).text, verify), 0, "1 proved");
  }
  check_outcome(after_import(Family("waits").edited("proxy_fence(); ~>"), verify), 1, "error[race]");
}

TEST_CASE("what the kernel language cannot say of a pipeline is named") {
  check_outcome(after_import(Family("product_registers").text, "true"), 3, "has a `wgmma` with descriptors");
  check_outcome(after_import(Family("tensor_maps").text, "true"), 3, "has a copy through a tensor map");
}

}  // namespace kv::test
