#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "support/catch.hpp"
#include "support/tools.hpp"
#include "support/workspace.hpp"
#include "tools/lsp/places.hpp"

namespace kv::lsp {
namespace {

using nlohmann::json;

// The emoji is one code point, two UTF-16 units and four bytes.
const std::string kRacy =
    "kernel reverse(in X: f32[B, 8], out Y: f32[B, 8]) grid(B) block(8) {\n"
    "  shared s: f32[8];\n"
    "  let t = threadIdx.x;\n"
    "  phase { s[t] = 0.0; }\n"
    "  /* 😀é */ s[t] = X[blockIdx.x, t];\n"
    "  Y[blockIdx.x, t] = s[7 - t];\n"
    "}\n";

json position(int line, int character) { return {{"line", line}, {"character", character}}; }
json line_range(int line, int from, int to) { return {{"start", position(line, from)}, {"end", position(line, to)}}; }
bool mentions(const json& text, std::string_view part) {
  return text.get<std::string>().find(part) != std::string::npos;
}

class Client {
 public:
  explicit Client(bool initialise = true) {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    const char* build = std::getenv("KVERIFY_BUILD_DIR");
    const std::string program = std::string(build != nullptr ? build : "build") + "/kverify";
    process_ = fork();
    REQUIRE(process_ >= 0);
    if (process_ == 0) {
      dup2(ends[1], STDIN_FILENO);
      dup2(ends[1], STDOUT_FILENO);
      execl(program.c_str(), "kverify", "lsp", nullptr);
      _exit(127);
    }
    close(ends[1]);
    socket_ = ends[0];
    if (initialise)
      REQUIRE(request("initialize", {{"capabilities", json::object()}})["result"].contains("capabilities"));
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { exit_status(); }

  void send_text(const std::string& body) const {
    const std::string framed = "content-length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
    REQUIRE(send(socket_, framed.data(), framed.size(), MSG_NOSIGNAL) == std::ssize(framed));
  }
  void notify(const std::string& method, const json& params) const {
    send_text(json{{"jsonrpc", "2.0"}, {"method", method}, {"params", params}}.dump());
  }
  json request(const std::string& method, const json& params) {
    send_text(json{{"jsonrpc", "2.0"}, {"id", ++last_id_}, {"method", method}, {"params", params}}.dump());
    json reply = receive();
    while (!reply.contains("id")) reply = receive();
    REQUIRE(reply["id"] == last_id_);
    return reply;
  }
  json ask(const std::string& what, const std::string& uri, const std::string& field, const json& value) {
    return request("textDocument/" + what, {{"textDocument", {{"uri", uri}}}, {field, value}}).at("result");
  }

  json receive() {
    std::string header;
    while (!header.ends_with("\r\n\r\n")) header += take(1);
    return json::parse(take(std::stoul(header.substr(header.find(':') + 1))));
  }

  void open(const std::string& uri, const std::string& text) const {
    notify("textDocument/didOpen", {{"textDocument", {{"uri", uri}, {"version", 1}, {"text", text}}}});
  }
  void change(const std::string& uri, int version, const std::string& text) const {
    notify("textDocument/didChange", {{"textDocument", {{"uri", uri}, {"version", version}}},
                                      {"contentChanges", json::array({{{"text", text}}})}});
  }
  json diagnostics(int version) {
    json message = receive();
    while (message["params"]["version"] != version) message = receive();
    return message["params"]["diagnostics"];
  }

  int exit_status() {
    int status = 0;
    if (socket_ < 0) return -1;
    close(std::exchange(socket_, -1));
    waitpid(process_, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  std::string take(size_t count) const {
    std::string bytes(count, ' ');
    pollfd input{socket_, POLLIN, 0};
    if (poll(&input, 1, 60'000) != 1 || recv(socket_, bytes.data(), count, MSG_WAITALL) != std::ssize(bytes)) {
      FAIL("the server said nothing more");
    }
    return bytes;
  }

  pid_t process_ = -1;
  int socket_ = -1, last_id_ = 0;
};

// As a client would, from the last edit to the first.
std::string edited(std::string text, json edits) {
  const auto offset = [&](const json& place) {
    size_t start = 0;
    for (int line = 0; line < place["line"]; ++line) start = text.find('\n', start) + 1;
    for (int units = 0; units < place["character"];) {
      const auto lead = static_cast<unsigned char>(text[start]);
      start += lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
      units += lead < 0xF0 ? 1 : 2;
    }
    return start;
  };
  std::stable_sort(edits.begin(), edits.end(), [&](const json& a, const json& b) {
    return offset(a["range"]["start"]) > offset(b["range"]["start"]);
  });
  for (const json& edit : edits) {
    const size_t start = offset(edit["range"]["start"]);
    text.replace(start, offset(edit["range"]["end"]) - start, edit["newText"].get<std::string>());
  }
  return text;
}

}  // namespace

TEST_CASE("a race is marked at both accesses, and its fix proves the kernel") {
  const bool crlf = GENERATE(false, true);
  const std::string uri = "untitled:racy", text = crlf ? test::replaced(kRacy, "\n", "\r\n") : kRacy;
  Client client;
  client.open(uri, text);
  const json found = client.diagnostics(1);
  INFO(found.dump(1));
  REQUIRE(found.size() == 2);
  CHECK(std::set{found[0]["range"], found[1]["range"]} == std::set{line_range(4, 12, 16), line_range(5, 21, 29)});
  for (size_t i = 0; i < 2; ++i) {
    CHECK(found[i]["code"] == "race");
    CHECK(found[i]["severity"] == 1);
    CHECK(mentions(found[i]["message"], "thread"));
    CHECK(found[i]["relatedInformation"].at(0)["location"] == json{{"uri", uri}, {"range", found[1 - i]["range"]}});
  }
  CHECK(client.ask("codeAction", uri, "range", line_range(0, 0, 1)).empty());
  const json action = client.ask("codeAction", uri, "range", found[1]["range"]).at(0);
  CHECK(mentions(action["title"], "sync"));
  const std::string fixed = edited(text, action["edit"]["changes"][uri]);
  CHECK(test::replaced(fixed, crlf ? "\r\n" : "\n", "").find_first_of("\r\n") == std::string::npos);
  client.change(uri, 2, fixed);
  CHECK(client.diagnostics(2).empty());
  CHECK(mentions(client.ask("hover", uri, "position", position(0, 8))["contents"]["value"], "proved"));
}

TEST_CASE("a program is proved, and a fault of its kernel is marked once") {
  const std::string uri = "untitled:program";
  const std::string program = "program p(in A: f32[N, 8], out Z: f32[N, 8]) {\n  launch reverse(A, Z);\n}\n";
  const std::string safe = test::replaced(kRacy, "s[7 - t]", "s[t]");
  Client client;
  client.open(uri, kRacy + program);
  CHECK(client.diagnostics(1).size() == 2);
  client.change(uri, 2, safe + test::replaced(program, "Z: f32[N", "Z: f32[M"));
  const json found = client.diagnostics(2);
  REQUIRE(found.size() == 1);
  CHECK(found[0]["code"] == "launch");
  CHECK(found[0]["range"]["start"]["line"] == 8);
  client.change(uri, 3, safe + program);
  CHECK(client.diagnostics(3).empty());
  CHECK(mentions(client.ask("hover", uri, "position", position(7, 8))["contents"]["value"], "program p  // proved"));
}

TEST_CASE("hover gives types and shapes, and definition their places") {
  const std::string uri = "untitled:hover";
  Client client;
  client.open(uri, kRacy + "const W = 2 * 4;\nfn half(inout v: f16[W], n: i32) -> i32 { return n / W; }\n");
  const auto hover = [&](int line, int character) {
    const json reply = client.ask("hover", uri, "position", position(line, character));
    return reply.is_null() ? "nothing" : reply["contents"]["value"].get<std::string>();
  };
  const auto shown = [](const std::string& text) { return "```kv\n" + text + "\n```"; };
  CHECK(hover(4, 12) == shown("shared s: f32[8]"));
  CHECK(hover(4, 11) == "nothing");
  CHECK(hover(4, 14) == shown("let t: i32"));
  CHECK(hover(4, 19) == shown("in X: f32[B, 8]"));
  CHECK(hover(0, 18) == shown("in X: f32[B, 8]"));
  CHECK(hover(0, 25) == shown("size B: i32"));
  CHECK(hover(2, 12) == shown("threadIdx.x: i32"));
  CHECK(hover(8, 3) == shown("fn half(inout v: f16[W], n: i32) -> i32"));
  CHECK(hover(8, 53) == shown("const W = 8"));
  CHECK(hover(99, 99) == "nothing");
  CHECK(client.ask("definition", uri, "position", position(5, 21)) ==
        json{{"uri", uri}, {"range", line_range(1, 9, 10)}});
}

TEST_CASE("only the newest text counts, and closing clears its diagnostics") {
  const std::string uri = "untitled:typing";
  Client client;
  client.open(uri, kRacy);
  for (int version = 2; version < 30; ++version) client.change(uri, version, kRacy + std::string(version, ' '));
  client.change(uri, 30,
                "\xEF\xBB\xBF"
                "const A = nope;");
  const json found = client.diagnostics(30);
  REQUIRE(found.size() == 1);
  CHECK(mentions(found[0]["message"], "unknown name `nope`"));
  CHECK(found[0]["range"] == line_range(0, 11, 15));
  client.notify("textDocument/didClose", {{"textDocument", {{"uri", uri}}}});
  CHECK(client.receive()["params"] == json{{"uri", uri}, {"diagnostics", json::array()}});
}

TEST_CASE("a fault in an import is shown in the importer, until the import is saved without it") {
  const test::Workspace folder;
  folder.write("a é%/helper.kv", "fn put(Y: f32[1]) {\n  Y[1] = 0.0;\n}\n");
  const std::string helper = uri_of(folder / "a é%/helper.kv");
  CHECK(helper.ends_with("/a%20%C3%A9%25/helper.kv"));
  Client client;
  client.open(uri_of(folder / "a é%/main.kv"),
              "import \"helper.kv\";\nkernel k(inout Y: f32[1]) grid(1) block(1) { put(Y); }");
  const json found = client.diagnostics(1).at(0);
  CHECK(found["code"] == "bounds");
  CHECK(found["range"] == line_range(1, 7, 8));
  CHECK(found["relatedInformation"].at(0)["location"] == json{{"uri", helper}, {"range", line_range(1, 2, 6)}});
  folder.write("a é%/helper.kv", "fn put(Y: f32[1]) { Y[0] = 0.0; }");
  client.notify("textDocument/didSave", {{"textDocument", {{"uri", helper}}}});
  CHECK(client.diagnostics(1).empty());
}

TEST_CASE("bad messages get the protocol's errors, and the server goes on") {
  Client client(false);
  CHECK(client.request("shutdown", nullptr)["error"]["code"] == -32002);
  client.request("initialize", json::object());
  client.send_text("{ not json");
  CHECK(client.receive()["error"]["code"] == -32700);
  client.send_text("[]");
  CHECK(client.receive()["error"]["code"] == -32600);
  CHECK(client.request("textDocument/rename", json::object())["error"]["code"] == -32601);
  CHECK(client.request("textDocument/hover", 3)["error"]["code"] == -32602);
  client.notify("textDocument/didChange", {{"textDocument", {{"uri", "x"}}}, {"contentChanges", json::array()}});
  CHECK(client.ask("hover", "untitled:never-opened", "position", position(0, 0)).is_null());
  CHECK(client.request("shutdown", nullptr).at("result").is_null());
  client.notify("exit", nullptr);
  CHECK(client.exit_status() == 0);
  CHECK(Client().exit_status() == 1);
  CHECK(test::Workspace().run("printf 'hello\\r\\n\\r\\n' | kverify lsp").status == 2);
}

TEST_CASE("the editors' grammars know every keyword") {
  const std::string textmate = json::parse(test::contents("editors/vscode/kv.tmLanguage.json")).dump();
  const std::string vim = test::contents("editors/nvim/syntax/kv.vim");
  std::istringstream grammar(test::contents("grammar/Kv.g4"));
  int keywords = 0;
  for (std::string word; grammar >> word;) {
    if (word.size() < 4 || word[0] != '\'' || std::islower(word[1]) == 0) continue;
    const std::string keyword = word.substr(1, word.size() - 2);
    INFO(keyword);
    CHECK(textmate.find(keyword) != std::string::npos);
    CHECK(vim.find(keyword) != std::string::npos);
    ++keywords;
  }
  CHECK(keywords > 40);
}

TEST_CASE("Neovim shows the race and applies its fix", "[needs-nvim]") {
  if (!test::has_program("nvim")) return;
  const test::Workspace folder;
  folder.write("racy kernel.kv", kRacy);
  std::filesystem::copy("editors/nvim", folder / "plugin", std::filesystem::copy_options::recursive);
  std::filesystem::copy("tests/lsp/neovim.lua", folder / "check.lua");
  const test::Execution session = folder.run(
      "env -i PATH=\"$PATH\" HOME=\"$PWD\" LANG=C.UTF-8 nvim --headless --clean -n --cmd 'set runtimepath+=plugin' "
      "-c 'luafile check.lua' 'racy kernel.kv'");
  INFO(session.out << session.err);
  CHECK(session.status == 0);
  for (const char* seen : {"race at s[t]\n", "race at s[7 - t]\n", "shared s: f32[8]", "first word is kvKeyword"}) {
    CHECK(mentions(session.out, seen));
  }
  CHECK(folder.run("kverify verify 'racy kernel.kv'").status == 0);
}

}  // namespace kv::lsp
