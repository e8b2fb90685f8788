#include "language/syntax/parse.hpp"

#include <fmt/core.h>

#include <mutex>

#include "KvLexer.h"
#include "language/syntax/limits.hpp"
#include "language/syntax/tree_builder.hpp"

namespace kv::syntax {
namespace {

using kv_grammar::KvParser;

struct StopParsing {};

// The generated parser recurses, so depth is checked on the way down.
class BoundedParser : public KvParser {
 public:
  BoundedParser(antlr4::TokenStream* tokens, int file, std::vector<InputError>& errors)
      : KvParser(tokens), file_(file), errors_(errors) {
    removeErrorListeners();
    getInterpreter<antlr4::atn::ParserATNSimulator>()->setPredictionMode(antlr4::atn::PredictionMode::SLL);
  }

  void enterRule(antlr4::ParserRuleContext* context, size_t state, size_t rule) override {
    const bool else_if = rule == RuleConditional && getContext()->getRuleIndex() == RuleConditional;
    const bool nests = rule == RuleBlock || rule == RuleExpression || else_if;
    while (open_rules_.back().context != getContext()) open_rules_.pop_back();
    open_rules_.push_back({context, open_rules_.back().depth + (nests ? 1 : 0)});
    if (open_rules_.back().depth > kMaxNesting) {
      errors_.push_back({fmt::format("this is nested deeper than the limit of {} levels", kMaxNesting),
                         token_span(*getCurrentToken(), file_), "name the inner parts with `let` or `fn`"});
      throw StopParsing();
    }
    KvParser::enterRule(context, state, rule);
  }

 private:
  struct OpenRule {
    const antlr4::ParserRuleContext* context = nullptr;
    int depth = 0;
  };

  int file_;
  std::vector<InputError>& errors_;
  std::vector<OpenRule> open_rules_ = {{}};
};

std::string describe_expected(const antlr4::misc::IntervalSet& expected, const antlr4::dfa::Vocabulary& vocabulary) {
  const auto has = [&](size_t type) { return expected.contains(type); };
  if (has(KvParser::FN)) return "`kernel`, `fn`, `const`, `import` or `program`";
  if (has(KvParser::LET)) return "a statement or `}`";
  if (has(KvParser::BOOLEAN)) return "an expression";
  if (has(KvParser::IDENTIFIER) && !has(KvParser::NUMBER)) return "a name";
  if (has(KvParser::STRING)) return "a path in quotes";
  if (has(KvParser::COMPOUND_ASSIGN)) return "`=` or `;`";
  if (has(KvParser::REQUIRES)) return "`requires`, `ensures`, `grid`, `block`, `min_blocks`, `allow_zero` or `{`";
  // Of the many tokens that could go on, name the one that would finish the construct.
  for (const size_t type : std::initializer_list<size_t>{KvParser::SEMICOLON, KvParser::RPAREN, KvParser::RBRACKET,
                                                         KvParser::LBRACE, KvParser::DOTS, KvParser::ASSIGN,
                                                         KvParser::COLON, KvParser::FROM, KvParser::GREATER}) {
    const std::string quoted(vocabulary.getLiteralName(type));
    if (has(type)) return fmt::format("`{}`", quoted.substr(1, quoted.size() - 2));
  }
  std::string list;
  for (const auto type : expected.toList()) {
    const std::string quoted(vocabulary.getLiteralName(type));
    if (!quoted.empty()) list += fmt::format("{}`{}`", list.empty() ? "" : " or ", quoted.substr(1, quoted.size() - 2));
  }
  return list.empty() ? "something else" : list;
}

// Habits from C and CUDA account for most syntax errors.
std::string hint_for(const std::string& before, const std::string& found, const std::string& after,
                     const std::string& expected) {
  if ((found == "+" || found == "-") && (after == found || before == found)) return fmt::format("write `{}= 1`", found);
  if (before == "for" && found == "(") return "write `for i in 0..n { ... }`";
  if (found == "." || before == ".") return "a float has digits on both sides of the point, as in `1.0` and `0.5`";
  if (before == "]" && found == "[") return "write `A[i, j]` for `A[i][j]`";
  if (before == "int" || before == "float" || before == "auto") return "declare a variable with `let` or `var`";
  if (before == "mut") return "write `var` for `let mut`";
  if (found == "as") return "write `f32(x)` for `x as f32`";
  if (before == ".." && found == "=") return "a range leaves out its end: write `0..n + 1`";
  if (found == "#") return "there is no preprocessor: use `const` and `import`";
  if (found == "__global__") return "this looks like CUDA; a kernel here starts with `kernel`";
  if (before == "sync") return "write `sync;`";
  if (before == "warp_sync") return "write `warp_sync;`, `warp_sync(mask = m);` or `warp_sync(width = 16);`";
  if (expected == "`{`") return found == "=" ? "write `==` to compare" : "a body always has braces";
  if (expected == "`=`" && found == ";") return "every variable starts with a value";
  if (expected == "a name" && std::isalpha(static_cast<unsigned char>(found[0])) != 0) {
    return fmt::format("`{}` is a keyword", found);
  }
  return "";
}

// Reports a token that cannot go on, then skips to the next statement or item.
class Recovery : public antlr4::DefaultErrorStrategy {
 public:
  Recovery(int file, std::vector<InputError>& errors) : file_(file), errors_(errors) {}

  antlr4::Token* recoverInline(antlr4::Parser* parser) override { throw antlr4::InputMismatchException(parser); }

  void sync(antlr4::Parser* parser) override {
    if (parser->getExpectedTokens().contains(parser->getCurrentToken()->getType())) return;
    if (!is_list(*parser->getContext())) throw antlr4::InputMismatchException(parser);
    while (!parser->getExpectedTokens().contains(parser->getCurrentToken()->getType())) {
      reportError(parser, antlr4::InputMismatchException(parser));
      skip(*parser, parser->getContext()->getRuleIndex() == KvParser::RuleFile, true);
    }
  }

  void reportError(antlr4::Parser* parser, const antlr4::RecognitionException& failure) override {
    const antlr4::Token& token = *failure.getOffendingToken();
    if (token.getTokenIndex() == reported_) return;
    reported_ = token.getTokenIndex();
    errors_.push_back(explain(*parser, token));
    if (errors_.size() >= kMaxErrors || token.getType() == antlr4::Token::EOF) throw StopParsing();
    if (token.getType() == KvParser::OPEN_COMMENT) throw StopParsing();
  }

  // Unwinds to the enclosing statement or item.
  void recover(antlr4::Parser* parser, std::exception_ptr failure) override {
    const size_t rule = parser->getContext()->getRuleIndex();
    if (rule == KvParser::RuleFile) throw StopParsing();
    if (!resumes(*parser->getContext())) std::rethrow_exception(failure);
    skip(*parser, rule == KvParser::RuleItem, parser->getContext()->getStart() == parser->getCurrentToken());
  }

 private:
  static bool resumes(const antlr4::ParserRuleContext& context) {
    return context.getRuleIndex() == KvParser::RuleStatement || context.getRuleIndex() == KvParser::RuleItem;
  }

  static bool is_list(const antlr4::ParserRuleContext& context) {
    return context.getRuleIndex() == KvParser::RuleBlock || context.getRuleIndex() == KvParser::RuleFile;
  }

  static void skip(antlr4::Parser& parser, bool to_item, bool must_advance) {
    antlr4::TokenStream& tokens = *parser.getTokenStream();
    int braces = 0;
    for (; tokens.LA(1) != antlr4::Token::EOF; must_advance = false) {
      const size_t type = tokens.LA(1);
      const bool starts_line = tokens.index() == 0 || tokens.LT(-1)->getLine() < tokens.LT(1)->getLine();
      const bool item = type == KvParser::KERNEL || type == KvParser::FN || type == KvParser::PROGRAM;
      const bool statement =
          type == KvParser::RBRACE || (starts_line && type != KvParser::LBRACE && tokens.index() > 0 &&
                                       (type == KvParser::LET || type == KvParser::VAR));
      if (!must_advance && (to_item ? item && starts_line : statement && braces == 0)) return;
      tokens.consume();
      braces += type == KvParser::LBRACE ? 1 : type == KvParser::RBRACE ? -1 : 0;
      const bool ends = type == KvParser::RBRACE ||
                        (type == KvParser::SEMICOLON && tokens.LT(-1)->getLine() < tokens.LT(1)->getLine());
      if (!to_item && ends && braces <= 0 && tokens.LA(1) != KvParser::ELSE) return;
    }
    throw StopParsing();
  }

  InputError explain(antlr4::Parser& parser, const antlr4::Token& token) const {
    antlr4::TokenStream& tokens = *parser.getTokenStream();
    const size_t index = token.getTokenIndex();
    const antlr4::Token& before = *tokens.get(index == 0 ? 0 : index - 1);
    const std::string found = token.getText();
    ir::Span span = token_span(token, file_);
    if (token.getType() == KvParser::OPEN_COMMENT) {
      span.length = 2;
      return {"this comment is never closed", span, "end it with `*/`"};
    }
    if (token.getType() == KvParser::STRAY && found != "#") return stray(found, span);

    // A failed prediction has read past the token that the parser stands on.
    const bool predicted = &token != parser.getCurrentToken();
    const std::string expected =
        predicted ? "the rest of the statement" : describe_expected(parser.getExpectedTokens(), parser.getVocabulary());
    const bool at_end = token.getType() == antlr4::Token::EOF;
    if (at_end || (expected.ends_with("`;`") && before.getLine() < token.getLine())) {
      span = token_span(before, file_);
      span.column += std::exchange(span.length, 1);
      if (at_end) return {fmt::format("expected {}, found the end of the file", expected), span, ""};
      return {fmt::format("expected {} after `{}`", expected, before.getText()), span, "every statement ends with `;`"};
    }
    return {fmt::format("expected {}, found `{}`", expected, found), span,
            hint_for(before.getText(), found, tokens.get(index + 1)->getText(), expected)};
  }

  static InputError stray(const std::string& character, const ir::Span& span) {
    if (character == "\"") return {"this quote is never closed", span, ""};
    const auto lead = static_cast<unsigned char>(character[0]);
    if (lead > ' ' && lead < 0x7F) return {fmt::format("unexpected character `{}`", character), span, ""};
    unsigned code = character.size() == 1 ? lead : lead & (0x7FU >> character.size());
    for (const char byte : character.substr(1)) code = code << 6 | (static_cast<unsigned char>(byte) & 0x3FU);
    return {fmt::format("unexpected character U+{:04X}", code), span,
            "outside comments only ASCII is allowed; pasted text can hold look-alike spaces, dashes and quotes"};
  }

  int file_;
  std::vector<InputError>& errors_;
  size_t reported_ = SIZE_MAX;
};

std::optional<InputError> read_tokens(antlr4::CommonTokenStream& tokens, int file) {
  for (size_t count = 0; tokens.LA(1) != antlr4::Token::EOF; ++count, tokens.consume()) {
    const ir::Span span = token_span(*tokens.LT(1), file);
    if (count == kMaxTokens) {
      return InputError{fmt::format("the file has more than the limit of {} tokens", kMaxTokens), span,
                        "split it into several files"};
    }
    if (static_cast<size_t>(span.length) > kMaxTokenLength && tokens.LA(1) != KvParser::OPEN_COMMENT) {
      return InputError{fmt::format("this word is longer than the limit of {} characters", kMaxTokenLength), span, ""};
    }
  }
  tokens.seek(0);
  return std::nullopt;
}

std::optional<File> parse_tokens(antlr4::CommonTokenStream& tokens, int file, std::vector<InputError>& errors) {
  try {
    BoundedParser parser(&tokens, file, errors);
    parser.setErrorHandler(std::make_shared<antlr4::BailErrorStrategy>());
    return build_tree(*parser.file(), tokens.getTokens(), file, errors);
  } catch (const antlr4::ParseCancellationException&) {
    // Looking for errors at every step is slow, so only a file that has some pays for it.
    tokens.seek(0);
    BoundedParser parser(&tokens, file, errors);
    parser.setBuildParseTree(false);
    parser.setErrorHandler(std::make_shared<Recovery>(file, errors));
    parser.file();
    return std::nullopt;
  }
}

}  // namespace

std::optional<File> parse(const std::string& text, int file, std::vector<InputError>& errors) {
  // All parsers share ANTLR's prediction caches, which older runtimes do not guard fully.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);

  antlr4::ANTLRInputStream characters(text.data(), text.size());
  kv_grammar::KvLexer lexer(&characters);
  antlr4::CommonTokenStream tokens(&lexer);
  if (std::optional<InputError> error = read_tokens(tokens, file)) {
    errors.push_back(std::move(*error));
    return std::nullopt;
  }
  std::vector<InputError> found;
  std::optional<File> tree;
  try {
    tree = parse_tokens(tokens, file, found);
  } catch (const StopParsing&) {
    tree.reset();
  }
  if (found.empty() && !tree) throw std::logic_error("the parser failed without a message");
  errors.insert(errors.end(), found.begin(), found.end());
  if (!found.empty()) tree.reset();
  return tree;
}

}  // namespace kv::syntax
