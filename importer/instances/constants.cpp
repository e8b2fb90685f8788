#include "importer/instances/constants.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include "importer/instances/scopes.hpp"

namespace kv::importer {
namespace {

// By the token that follows the comments.
std::map<int, std::set<std::string>> names_in_contracts(const Tokens& tokens) {
  std::map<int, std::set<std::string>> names;
  for (const Comment& comment : tokens.comments()) {
    if (!llvm::StringRef(comment.text).ltrim().starts_with("kverify:") && !names.contains(comment.next)) continue;
    const Tokens words(comment.text);
    std::set<std::string>& found = names[comment.next];
    for (int i = 0; i < words.size(); ++i) {
      if (words.is_name(i)) found.emplace(words[i]);
    }
  }
  return names;
}

// A name that is no constant after all costs one more run of the compiler, and nothing else.
void add_declared_constants(const Tokens& tokens, std::multiset<std::string>& names) {
  Scopes scopes(tokens);
  bool is_const = false;
  for (int i = 0, parentheses_end = 0; i < tokens.size(); ++i) {
    scopes.pass(i);
    const Token& token = tokens.at(i);
    if (token.directive >= 0) {
      if (i == token.directive + 2 && tokens[i - 1] == "define" && !tokens.has_macro_parameters(i))
        names.emplace(token.text);
    } else if (scopes.is_in_plain_enum()) {
      if (token.kind == Token::Kind::Name) names.emplace(token.text);
    } else if (scopes.is_in_namespace() && i >= parentheses_end) {
      const bool is_set = is_one_of(tokens[i + 1], {"=", "{"}) ||
                          (tokens[i + 1] == "(" && tokens.at(i + 2).kind == Token::Kind::Literal);
      if ((is_const && is_set && token.kind == Token::Kind::Name) ||
          (tokens[i - 1] == ":" && tokens[i + 1] == ";" && tokens[tokens.start_of_statement(i)] == "using")) {
        names.emplace(token.text);
      }
      is_const = is_one_of(token.text, {"const", "constexpr"}) || (is_const && token.text != ";");
      if (token.text == "(") parentheses_end = tokens.closing(i);
    }
  }
}

}  // namespace

Constants::Constants(Compiler& compiler, const std::vector<std::string>& definitions) {
  if (!compiler.files().mention({"kverify:"})) return;
  std::multiset<std::string> declared = {"INT_MAX", "UINT_MAX", "INT_MIN"};
  for (const std::string& definition : definitions) declared.insert(definition.substr(0, definition.find('=')));
  for (const UserFile& file : compiler.files().all()) add_declared_constants(file.tokens, declared);
  for (UserFile& file : compiler.files().all()) {
    for (const auto& [next, names] : names_in_contracts(file.tokens)) {
      if (next == file.tokens.size() || file.tokens.at(next).directive >= 0) continue;
      // The comment may stand after `template <...>`.
      const int start = file.tokens.start_of_statement(next);
      for (const std::string& name : names) {
        if (!declared.contains(name)) continue;
        // Of several definitions, the file's end may see another than the kernel does.
        const int probe =
            compiler.probe("__int128", "__kverify_integer((" + name + "))", {&file, start, declared.count(name) == 1});
        uses_.push_back({&file, file.tokens.at(next).line, name, probe});
      }
    }
  }
}

std::map<std::string, std::string> Constants::values(const llvm::Module& device, const UserFile& file, int first_line,
                                                     int last_line) const {
  std::map<std::string, std::string> values;
  for (const Use& use : uses_) {
    if (use.file != &file || use.line < first_line || use.line > last_line) continue;
    const llvm::GlobalVariable* variable = device.getNamedGlobal(Compiler::probe_name(use.probe));
    if (variable == nullptr || !variable->hasInitializer()) continue;
    const auto* value = llvm::dyn_cast<llvm::ConstantInt>(variable->getInitializer());
    if (value != nullptr && value->getValue().isSignedIntN(65))
      values[use.name] = llvm::toString(value->getValue(), 10, true);
  }
  return values;
}

}  // namespace kv::importer
