// Lines, names, and the temporaries that keep C++'s order of evaluation.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "language/cuda_import/marked_text.hpp"
#include "language/cuda_import/translator.hpp"

namespace kv::cuda_import {
namespace {

constexpr int kDeepestNesting = 600;
constexpr int64_t kMostWork = 400'000;

// The language's reserved words, and the names that a translation itself uses.
bool is_taken_by_language(const std::string& word) {
  static const std::set<std::string> kWords = {
      "assert",      "bitcast",  "break",  "const",     "continue", "copy_async", "else",      "ensures",   "false",
      "fn",          "for",      "forall", "if",        "import",   "in",         "inout",     "invariant", "let",
      "materialize", "requires", "return", "sync",      "true",     "var",        "warp_sync", "while",     "inf",
      "min",         "max",      "abs",    "threadIdx", "blockIdx", "blockDim",   "gridDim"};
  return kWords.contains(word) || std::ranges::count(ir::kTypeNames, word) > 0 ||
         std::ranges::count(ir::math_functions(), word, &ir::MathFunction::name) > 0;
}

std::string identifier(std::string stem) {
  constexpr size_t kLongest = 100;
  stem.resize(std::min(stem.size(), kLongest));
  std::ranges::replace_if(
      stem, [](unsigned char byte) { return std::isalnum(byte) == 0; }, '_');
  return stem.empty() ? "unnamed" : is_taken_by_language(stem) ? stem + "_" : stem;
}

}  // namespace

Translator::At::At(Translator& translator, const Node& node) : translator_(translator), outer_(translator.here_) {
  if (translator.nesting_ >= kDeepestNesting) translator.refuse("code that is nested too deeply");
  if (++translator.work_ > kMostWork) translator.refuse_size(fmt::format("{} expressions and statements", kMostWork));
  ++translator.nesting_;
  if (const ir::Span span = translator.unit_.span(node); span.line > 0) translator.here_ = span;
}

Translator::At::~At() {
  --translator_.nesting_;
  if (std::uncaught_exceptions() == 0) translator_.here_ = outer_;
}

void Translator::refuse(std::string construct) const { throw Unsupported{std::move(construct), here_}; }

void Translator::refuse_size(const std::string& limit) {
  repeat_ = false;  // another pass would only take as long again
  refuse("more code than the importer's limit of " + limit + ", with calls inlined");
}

std::string Translator::fresh(const std::string& stem) {
  const std::string base = identifier(stem);
  for (int& count = copies_[base];;) {
    std::string name = ++count == 1 ? base : fmt::format("{}_{}", base, count);
    if (!lasting_names_.contains(name) && !contract_.names.contains(name) && names_.insert(name).second) return name;
  }
}

std::string Translator::lasting_name(const std::string& stem) {
  const std::string base = identifier(stem);
  std::string name = base;
  for (int count = 2; !lasting_names_.insert(name).second;) name = fmt::format("{}_{}", base, count++);
  repeat_ = true;
  return name;
}

void Translator::emit(const std::string& line) { lines_.push_back(marked(line, here_)); }

void Translator::append(const Lines& lines) { lines_.insert(lines_.end(), lines.begin(), lines.end()); }

Translator::Lines Translator::capture(const Action& action) {
  Lines outer = std::exchange(lines_, {});
  action();
  return std::exchange(lines_, std::move(outer));
}

Translator::Lines Translator::nested(const Action& action) {
  ++depth_;
  Lines lines = capture(action);
  --depth_;
  return lines;
}

void Translator::block(const std::string& head, const Lines& body, const Lines& otherwise) {
  emit(head + " {");
  for (const std::string& line : body) lines_.push_back("  " + line);
  if (!otherwise.empty()) emit("} else {");
  for (const std::string& line : otherwise) lines_.push_back("  " + line);
  emit("}");
}

Scalar Translator::located(Scalar number) const {
  if (number.is_atom()) return number;
  number.code = marked(number.code, here_);
  if (number.origin) number.origin = std::make_shared<Scalar>(located(*number.origin));
  return number;
}

// Evaluates it here and now.
Scalar Translator::bind(const Scalar& number, const std::string& stem) {
  if (number.is_atom() && number.stable) return number;
  if (number.origin && number.origin->type != ir::Type::Bool) return convert(bind(*number.origin, stem), number.type);
  const std::string name = fresh(stem);
  emit(fmt::format("let {} = {};", name, number.code));
  return renamed(number, name);
}

Value Translator::bind(Value value, const std::string& stem) {
  if (value.kind == Value::Kind::Number) value.number = bind(value.number, stem);
  for (Term& term : value.address.terms) term.index = bind(term.index, stem + "_at");
  value.address.selector = bind(value.address.selector, stem + "_in");
  value.address.packed = false;  // a pointer or reference does not remember it
  for (Value& leaf : value.leaves) leaf = bind(leaf, stem);
  return value;
}

// Keeps later statements from changing it.
Scalar Translator::pin(const Scalar& number, const std::string& stem) {
  return number.stable ? number : bind(number, stem);
}

Value Translator::pin(Value value, const std::string& stem) {
  if (value.kind == Value::Kind::Number) value.number = pin(value.number, stem);
  for (Term& term : value.address.terms) term.index = pin(term.index, stem);
  value.address.selector = pin(value.address.selector, stem);
  for (Value& leaf : value.leaves) leaf = pin(leaf, stem);
  return value;
}

// Its reads and its arithmetic can still be faults.
void Translator::discard(const Value& value) {
  const auto drop = [&](const Scalar& number) {
    if (!(number.origin ? *number.origin : number).is_atom()) bind(number, "unused");
  };
  if (value.kind == Value::Kind::Number) drop(value.number);
  for (const Term& term : value.address.terms) drop(term.index);
  for (const Value& leaf : value.leaves) discard(leaf);
}

std::vector<Value> Translator::in_order(const std::vector<std::function<Value()>>& steps) {
  std::vector<Value> values;
  for (const auto& step : steps) {
    Value value;
    const Lines lines = capture([&] { value = step(); });
    if (!lines.empty()) {
      for (Value& earlier : values) earlier = pin(earlier);
      append(lines);
    }
    values.push_back(std::move(value));
  }
  return values;
}

SetCells intersection(const SetCells& a, const SetCells& b) {
  SetCells both;
  std::ranges::set_intersection(a, b, std::inserter(both, both.end()));
  return both;
}

}  // namespace kv::cuda_import
