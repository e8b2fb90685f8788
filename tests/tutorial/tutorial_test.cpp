// Follows docs/tutorial.md as a reader would. A `kv NAME` block is a file, a `diff` block edits the last file, and a
// `console` block holds commands with their output, in which `...` stands for any text.
#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

struct Block {
  std::string info;
  std::vector<std::string> lines;
};

std::vector<Block> fenced_blocks(const std::string& page) {
  std::vector<Block> blocks;
  std::istringstream lines(page);
  bool is_inside = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      is_inside = !is_inside;
      if (is_inside) blocks.push_back({line.substr(3)});
    } else if (is_inside) {
      blocks.back().lines.push_back(line + "\n");
    }
  }
  return blocks;
}

bool shows(std::string_view shown, std::string_view printed) {
  const size_t gap = shown.find("...");
  if (gap == std::string_view::npos) return shown == printed;
  if (!printed.starts_with(shown.substr(0, gap))) return false;
  for (size_t resume = gap; resume <= printed.size(); ++resume) {
    if (shows(shown.substr(gap + 3), printed.substr(resume))) return true;
  }
  return false;
}

std::string patched(const std::string& text, const Block& diff) {
  std::string before, after;
  for (const std::string& line : diff.lines) {
    if (line[0] != '+') before += line.substr(1);
    if (line[0] != '-') after += line.substr(1);
  }
  INFO(before);
  REQUIRE(text.find(before) != std::string::npos);
  REQUIRE(text.find(before) == text.rfind(before));
  return replaced(text, before, after);
}

// A command that fails must be followed by `echo $?`, so that the page shows every status but 0.
int run_commands(const Workspace& folder, const Block& console) {
  int commands = 0, status = 0;
  for (auto line = console.lines.begin(); line != console.lines.end(); ++commands) {
    REQUIRE(line->starts_with("$ "));
    const std::string command = line++->substr(2);
    std::string shown;
    while (line != console.lines.end() && !line->starts_with("$ ")) shown += *line++;
    CHECK((status == 0 || command == "echo $?\n"));
    const Execution done = folder.run("exec 2>&1; (exit " + std::to_string(status) + "); " + command);
    INFO("$ " << command << "printed:\n" << done.out << "the page shows:\n" << shown);
    CHECK(shows(shown, done.out));
    status = done.status;
  }
  CHECK(status == 0);
  return commands;
}

TEST_CASE("the tutorial's commands print what the page shows") {
  const Workspace folder;
  std::string file;
  int commands = 0;
  for (const Block& block : fenced_blocks(contents("docs/tutorial.md"))) {
    if (block.info.starts_with("kv ")) {
      file = block.info.substr(3);
      std::string text;
      for (const std::string& line : block.lines) text += line;
      folder.write(file, text);
    } else if (block.info == "diff") {
      folder.write(file, patched(folder.read(file), block));
    } else {
      REQUIRE(block.info == "console");
      commands += run_commands(folder, block);
    }
  }
  CHECK(commands >= 7);
}

TEST_CASE("only `...` lets the page differ from the output") {
  CHECK(shows("a ...\nd\n", "a b\nc\nd\n"));
  CHECK_FALSE(shows("a ...\nd\n", "a b\nd\ne\n"));
  CHECK_FALSE(shows("a\n", "a\nb\n"));
}

}  // namespace
}  // namespace kv::test
