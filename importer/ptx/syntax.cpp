#include "importer/ptx/syntax.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <bit>
#include <map>
#include <utility>

namespace kv::importer::ptx {
namespace {

constexpr uint64_t kMostRegisters = 4096;
constexpr int kDeepestOperand = 32;

bool is_in_name(char c) { return llvm::isAlnum(c) || c == '_' || c == '$' || c == '%'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Program run() {
    while (peek() != 0) statement();
    if (scopes_.size() > 1) throw Refusal{"a PTX scope that its `asm` statement does not close"};
    if (!current_.labels.empty()) program_.instructions.push_back(current_);
    return std::move(program_);
  }

 private:
  char peek() {
    while (true) {
      rest_ = rest_.ltrim();
      if (!rest_.starts_with("//") && !rest_.starts_with("/*")) return rest_.empty() ? '\0' : rest_.front();
      rest_ = rest_.drop_front(2).split(rest_[1] == '/' ? "\n" : "*/").second;
    }
  }
  bool accept(llvm::StringRef text) { return peek() != 0 && rest_.consume_front(text); }
  void expect(llvm::StringRef text) {
    if (!accept(text)) fail();
  }
  [[noreturn]] void fail() const {
    if (!current_.mnemonic.empty())
      throw Refusal{"the PTX instruction `" + current_.mnemonic + "` with operands that cannot be read"};
    throw Refusal{"PTX that cannot be read at `" + rest_.split('\n').first.take_front(24).rtrim().str() + "`"};
  }

  std::string word() {
    const llvm::StringRef text = rest_.take_while(is_in_name);
    if (text.empty()) fail();
    rest_ = rest_.drop_front(text.size());
    return text.str();
  }
  // With its dotted parts: `%tid.x`, `ld.shared::cta.f32`.
  std::string dotted_word() {
    peek();
    std::string text = word();
    while (peek() == '.' || rest_.starts_with("::")) {
      text += accept(".") ? "." : (expect("::"), "::");
      text += word();
    }
    return text;
  }

  void statement() {
    if (accept(";")) return;
    if (accept("{")) return scopes_.push_back({});
    if (accept("}")) {
      if (scopes_.size() == 1) throw Refusal{"a PTX scope that its `asm` statement does not open"};
      return scopes_.pop_back();
    }
    if (accept(".")) return directive(word());
    if (accept("@")) current_.guard.push_back(operand(0));
    const std::string name = dotted_word();
    if (current_.guard.empty() && accept(":")) return current_.labels.push_back(name);
    current_.mnemonic = name;
    if (peek() != ';') current_.operands = operands(0);
    expect(";");
    program_.instructions.push_back(std::exchange(current_, {}));
  }

  void directive(const std::string& name) {
    if (name == "pragma") {
      rest_ = rest_.split(';').second;
      return;
    }
    if (name != "reg") throw Refusal{"the PTX directive `." + name + "`"};
    expect(".");
    const std::string type = word();
    if (peek() == '.') throw Refusal{"a PTX register of type `." + type + "`"};
    do {
      peek();
      const std::string stem = word();
      if (!accept("<")) {
        declare(stem, type);
        continue;
      }
      const uint64_t count = literal().bits;
      if (count > kMostRegisters) fail();
      expect(">");
      for (uint64_t i = 0; i < count; ++i) declare(stem + std::to_string(i), type);
    } while (accept(","));
    expect(";");
  }

  void declare(const std::string& name, const std::string& type) {
    // nvcc pastes such names in place of the operands.
    const llvm::StringRef stem = llvm::StringRef(name).rtrim("0123456789");
    if (stem.size() < name.size() && llvm::is_contained({"%r", "%rs", "%rd", "%rq", "%f", "%fd"}, stem))
      throw Refusal{"the PTX register `" + name + "`, which may hide one of nvcc's own"};
    program_.registers.push_back({name + "#" + std::to_string(program_.registers.size()), type});
    scopes_.back()[name] = program_.registers.back().name;
  }

  std::string resolve(const std::string& name) const {
    for (const auto& scope : llvm::reverse(scopes_)) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    return name;
  }

  std::vector<Operand> operands(int depth) {
    std::vector<Operand> all;
    do {
      all.push_back(operand(depth));
      if (accept("|")) all.back() = {.kind = Operand::Kind::Pair, .items = {all.back(), operand(depth)}};
    } while (accept(","));
    return all;
  }

  Operand operand(int depth) {
    if (depth > kDeepestOperand) fail();
    if (accept("{")) {
      Operand vector{.kind = Operand::Kind::Vector, .items = operands(depth + 1)};
      expect("}");
      return vector;
    }
    if (accept("[")) {
      Operand address{.kind = Operand::Kind::Address, .items = {operand(depth + 1)}};
      if (peek() == '+' || peek() == '-') address.bits = integer(sum(depth + 1));
      while (accept(",")) address.items.push_back(operand(depth + 1));
      expect("]");
      return address;
    }
    const bool is_negated = accept("!");
    if (!is_negated && (!is_in_name(peek()) || llvm::isDigit(peek()) || rest_.starts_with("WARP_SZ")))
      return sum(depth + 1);
    peek();
    std::string name = word();
    while (rest_.consume_front(".")) name += "." + word();
    if (name == "_") return {.kind = Operand::Kind::Sink};
    return {.name = resolve(name), .is_negated = is_negated};
  }

  uint64_t integer(const Operand& constant) const {
    if (constant.kind != Operand::Kind::Integer) fail();
    return constant.bits;
  }

  Operand sum(int depth) {
    Operand total = product(depth);
    while (peek() == '+' || peek() == '-') total.bits = integer(total) + integer(product(depth));
    return total;
  }

  Operand product(int depth) {
    Operand total = factor(depth);
    while (accept("*")) total.bits = integer(total) * integer(factor(depth));
    return total;
  }

  Operand factor(int depth) {
    if (depth > kDeepestOperand) fail();
    if (accept("+")) return factor(depth + 1);
    if (accept("~")) return {.kind = Operand::Kind::Integer, .bits = ~integer(factor(depth + 1))};
    if (accept("-")) {
      Operand value = factor(depth + 1);
      const uint64_t sign = uint64_t{1} << (value.kind == Operand::Kind::Single ? 31 : 63);
      value.bits = value.kind == Operand::Kind::Integer ? -value.bits : value.bits ^ sign;
      return value;
    }
    if (!accept("(")) return literal();
    Operand value = sum(depth + 1);
    expect(")");
    return value;
  }

  Operand literal() {
    if (accept("WARP_SZ")) return {.kind = Operand::Kind::Integer, .bits = 32};
    const auto is_in_number = [](char c) { return llvm::isAlnum(c) || c == '.'; };
    llvm::StringRef text = rest_.take_while(is_in_number);
    const bool is_decimal = text.size() < 2 || !llvm::is_contained(llvm::StringRef("xfdb"), llvm::toLower(text[1]));
    if (is_decimal && text.ends_with_insensitive("e"))  // the exponent has a sign
      text = rest_.take_front(text.size() + 1 + rest_.substr(text.size() + 1).take_while(is_in_number).size());
    rest_ = rest_.drop_front(text.size());

    Operand value{.kind = Operand::Kind::Integer};
    if (is_decimal && text.find_first_of(".eE") != llvm::StringRef::npos) {
      double real = 0;
      if (text.getAsDouble(real)) fail();
      return {.kind = Operand::Kind::Double, .bits = std::bit_cast<uint64_t>(real)};
    }
    if (text.size() == 10 && text.consume_front_insensitive("0f")) value.kind = Operand::Kind::Single;
    if (text.size() == 18 && text.consume_front_insensitive("0d")) value.kind = Operand::Kind::Double;
    text.consume_back("U");
    if (text.getAsInteger(value.kind == Operand::Kind::Integer ? 0 : 16, value.bits)) fail();
    return value;
  }

  llvm::StringRef rest_;
  std::vector<std::map<std::string, std::string>> scopes_{1};
  Instruction current_;
  Program program_;
};

}  // namespace

Program parse(std::string_view text) { return Parser(text).run(); }

}  // namespace kv::importer::ptx
