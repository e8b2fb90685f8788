#include "tools/lsp/server.hpp"

#include <fmt/core.h>

#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "tools/lsp/analysis.hpp"
#include "tools/lsp/channel.hpp"
#include "tools/lsp/places.hpp"

namespace kv::lsp {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

// Verifying starts once the client has been quiet for this long, so that typing does not start it at every key.
constexpr auto kQuietTime = 80ms;

enum ErrorCode {
  kParseError = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kServerNotInitialized = -32002,
};

struct RequestError {
  ErrorCode code;
  std::string message;
};

// The document changed or the client left, so the verification under way is of no use.
struct Superseded {};

void send_message(json message) {
  message["jsonrpc"] = "2.0";
  Channel::send(message.dump(-1, ' ', false, json::error_handler_t::replace));
}

void send_diagnostics(json params) {
  send_message({{"method", "textDocument/publishDiagnostics"}, {"params", std::move(params)}});
}

int severity_of(Diagnostic::Kind kind) {
  switch (kind) {
    case Diagnostic::Kind::Refuted:
    case Diagnostic::Kind::Input:
    case Diagnostic::Kind::Internal: return 1;
    case Diagnostic::Kind::Unknown: return 2;
    case Diagnostic::Kind::Note: break;
  }
  return 3;
}

// One version of an open file, and the protocol's view of what is known about it.
class Document {
 public:
  Document(std::string uri, json version, std::string text, const Settings& settings)
      : uri_(std::move(uri)), version_(std::move(version)), text_(std::move(text)), settings_(settings) {}

  bool pending = true;  // its diagnostics have not been published

  Analysis& analysis() {
    if (!analysis_) analysis_.emplace(path_of(uri_), text_, settings_);
    return *analysis_;
  }

  bool may_import() const { return text_.find("import") != std::string::npos; }
  std::shared_ptr<Document> afresh() const { return std::make_shared<Document>(uri_, version_, text_, settings_); }

  void publish() {
    json list = json::array();
    for (const Diagnostic& each : analysis().diagnostics()) {
      for (size_t label = 0; label < each.labels.size(); ++label) {
        if (is_shown(each, label)) list.push_back(diagnostic(each, label));
      }
    }
    send_diagnostics({{"uri", uri_}, {"version", version_}, {"diagnostics", std::move(list)}});
  }

  json hover(const json& position) {
    const frontend::Description* found = description_at(position);
    if (found == nullptr) return nullptr;
    return {{"contents", {{"kind", "markdown"}, {"value", fmt::format("```kv\n{}\n```", found->text)}}},
            {"range", range(found->span)}};
  }

  json definition(const json& position) {
    const frontend::Description* found = description_at(position);
    return found == nullptr || found->declaration.line == 0 ? json() : location(found->declaration);
  }

  json code_actions(const json& selection) {
    const int first = selection.at("start").at("line"), last = selection.at("end").at("line");
    json actions = json::array();
    for (const Diagnostic& each : analysis().diagnostics()) {
      json answered = json::array();
      for (size_t label = 0; label < each.labels.size(); ++label) {
        const int line = each.labels[label].span.line - 1;
        if (is_shown(each, label) && first <= line && line <= last) answered.push_back(diagnostic(each, label));
      }
      if (answered.empty()) continue;
      for (const Fix& fix : each.fixes) {
        actions.push_back({{"title", fix.description + " (checked: the kernel is then proved)"},
                           {"kind", "quickfix"},
                           {"isPreferred", &fix == &each.fixes.front()},
                           {"diagnostics", answered},
                           {"edit", {{"changes", {{uri_, edits(fix)}}}}}});
      }
    }
    return actions;
  }

 private:
  // Two threads can race at one place, which needs only one mark.
  static bool is_shown(const Diagnostic& source, size_t label) {
    const ir::Span& span = source.labels[label].span;
    return label == 0 || (span.file == 0 && span != source.span());
  }

  // SourceFile::text has lost a byte-order mark, which the client counts if it sent one.
  int hidden_units(int file, int line) const {
    return file == 0 && line == 1 && text_.starts_with("\xEF\xBB\xBF") ? 1 : 0;
  }

  json range(const ir::Span& span) {
    const std::string_view line = analysis().sources().at(span.file).line(span.line);
    const auto position = [&](int column) {
      return json{{"line", span.line - 1},
                  {"character", to_character(line, column) + hidden_units(span.file, span.line)}};
    };
    return {{"start", position(span.column)}, {"end", position(span.column + span.length)}};
  }

  json location(const ir::Span& span) {
    return {{"uri", span.file == 0 ? uri_ : uri_of(analysis().sources().at(span.file).path)}, {"range", range(span)}};
  }

  const frontend::Description* description_at(const json& position) {
    const auto coordinate = [&](const char* name) { return std::clamp(position.at(name).get<int>(), 0, 1 << 30); };
    const int line = coordinate("line") + 1, character = coordinate("character") - hidden_units(0, line);
    return analysis().describe(line, to_column(analysis().sources()[0].line(line), character));
  }

  json diagnostic(const Diagnostic& source, size_t at) {
    const Label& label = source.labels[at];
    std::string message = source.message;
    json related = json::array();
    for (const Label& each : source.labels) {
      if (each.span != label.span) {
        related.push_back(
            {{"location", location(each.span)}, {"message", each.text.empty() ? source.message : each.text}});
      } else if (!each.text.empty()) {
        message += "\n" + each.text;
      }
    }
    for (const std::string& note : source.notes) message += "\n" + note;
    if (!source.help.empty()) message += "\nhelp: " + source.help;
    return {{"range", range(label.span)},    {"severity", severity_of(source.kind)},
            {"code", name(source.code)},     {"source", "kverify"},
            {"message", std::move(message)}, {"relatedInformation", std::move(related)}};
  }

  json edits(const Fix& fix) {
    json list = json::array();
    for (const TextEdit& edit : fix.edits) {
      list.push_back({{"range", range(edit.span)}, {"newText", analysis().sources()[0].as_saved(edit.text)}});
    }
    return list;
  }

  std::string uri_;
  json version_;
  std::string text_;
  const Settings& settings_;
  std::optional<Analysis> analysis_;
};

class Server {
 public:
  explicit Server(const Settings& settings) : settings_(settings) {}

  bool run() {
    while (!leaving()) {
      const auto next = std::ranges::find_if(documents_, [](const auto& entry) { return entry.second->pending; });
      const bool idle = next == documents_.end() || shut_down_;
      if (const std::optional<std::string> message = channel_.receive(idle ? -1ms : kQuietTime)) {
        handle(*message);
      } else if (!idle && !leaving()) {
        check(std::string(next->first));
      }
    }
    return shut_down_;
  }

 private:
  bool leaving() const { return exited_ || channel_.closed(); }

  // Messages are answered all the while.
  void check(const std::string& uri) {
    const std::shared_ptr<Document> document = documents_.at(uri);
    Analysis& analysis = document->analysis();
    if (analysis.has_kernels() && !analysis.diagnostics().empty()) document->publish();
    try {
      analysis.verify([&] {
        while (const std::optional<std::string> message = channel_.receive(0ms)) handle(*message);
        const auto current = documents_.find(uri);
        if (leaving() || shut_down_ || current == documents_.end() || current->second != document) throw Superseded();
      });
    } catch (const Superseded&) {
      return;
    }
    document->pending = false;
    document->publish();
  }

  void handle(const std::string& body) {
    const json message = json::parse(body, nullptr, false);
    const bool is_request = message.contains("id");
    const json id = is_request && message["id"].is_primitive() ? message["id"] : json();
    const auto refuse = [&](ErrorCode code, const std::string& why) {
      send_message({{"id", id}, {"error", {{"code", code}, {"message", why}}}});
    };
    if (message.is_discarded()) return refuse(kParseError, "the message is not JSON");
    if (message.contains("result") || message.contains("error")) return;
    if (!message.contains("method") || !message["method"].is_string()) {
      return refuse(kInvalidRequest, "the message has no method");
    }
    const json nothing;
    const json& params = message.contains("params") ? message["params"] : nothing;
    try {
      if (!is_request) return notice(message["method"], params);
      send_message({{"id", id}, {"result", answer(message["method"], params)}});
    } catch (const RequestError& error) {
      refuse(error.code, error.message);
    } catch (const json::exception& error) {
      if (is_request) refuse(kInvalidParams, error.what());
    }
  }

  json answer(const std::string& method, const json& params) {
    if (method == "initialize") {
      initialised_ = true;
      constexpr int kWholeText = 1;
      const json sync = {{"openClose", true}, {"change", kWholeText}, {"save", true}};
      return {{"serverInfo", {{"name", "kverify"}}},
              {"capabilities",
               {{"textDocumentSync", sync},
                {"hoverProvider", true},
                {"definitionProvider", true},
                {"codeActionProvider", {{"codeActionKinds", json::array({"quickfix"})}}}}}};
    }
    if (!initialised_) throw RequestError{kServerNotInitialized, "`initialize` must come first"};
    if (shut_down_) throw RequestError{kInvalidRequest, "the server has shut down"};
    if (method == "shutdown") {
      shut_down_ = true;
      return nullptr;
    }
    const bool hovers = method == "textDocument/hover", acts = method == "textDocument/codeAction";
    if (!hovers && !acts && method != "textDocument/definition")
      throw RequestError{kMethodNotFound, "no method " + method};
    const auto found = documents_.find(params.at("textDocument").at("uri"));
    if (found == documents_.end()) return nullptr;
    Document& document = *found->second;
    if (acts) return document.code_actions(params.at("range"));
    return hovers ? document.hover(params.at("position")) : document.definition(params.at("position"));
  }

  void notice(const std::string& method, const json& params) {
    if (method == "exit") exited_ = true;
    if (!initialised_ || !method.starts_with("textDocument/did")) return;
    const json& named = params.at("textDocument");
    const std::string uri = named.at("uri");
    const auto open = [&](const json& holder) {
      auto document = std::make_shared<Document>(uri, named.at("version").get<int64_t>(), holder.at("text"), settings_);
      documents_[uri] = std::move(document);
    };
    if (method == "textDocument/didOpen") open(named);
    if (method == "textDocument/didChange") {
      const json& changes = params.at("contentChanges");
      open(changes.at(changes.size() - 1));
    }
    if (method == "textDocument/didClose" && documents_.erase(uri) > 0) {
      send_diagnostics({{"uri", uri}, {"diagnostics", json::array()}});
    }
    if (method != "textDocument/didSave") return;
    // Imports are read from disk, and a failed one may be the file that was just saved.
    for (auto& [other, document] : documents_) {
      if (other != uri && document->may_import()) document = document->afresh();
    }
  }

  const Settings& settings_;
  Channel channel_;
  std::map<std::string, std::shared_ptr<Document>> documents_;  // by URI
  bool initialised_ = false, shut_down_ = false, exited_ = false;
};

}  // namespace

bool serve(const Settings& settings) { return Server(settings).run(); }

}  // namespace kv::lsp
