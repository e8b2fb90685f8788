#include "importer/support/places.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include <algorithm>
#include <filesystem>

#include "base/diagnostics/utf8.hpp"
#include "base/io/files.hpp"
#include "language/syntax/decode.hpp"
#include "language/syntax/limits.hpp"

namespace kv::importer {
namespace {

bool is_name_byte(char byte) { return llvm::isAlnum(byte) || byte == '_' || !llvm::isASCII(byte); }

bool lies_under(const std::string& path, const std::string& folder) { return path.starts_with(folder + "/"); }

size_t end_of_name(std::string_view line, size_t at) {
  while (at < line.size() && is_name_byte(line[at])) ++at;
  return at;
}

// `at` itself if the bracket there is not closed on the line.
size_t end_of_brackets(std::string_view line, size_t at) {
  int depth = 0;
  for (size_t i = at; i < line.size(); ++i) {
    if (line[i] == '(' || line[i] == '[') ++depth;
    if ((line[i] == ')' || line[i] == ']') && --depth == 0) return i + 1;
  }
  return at;
}

size_t end_of_operand_or_operator(std::string_view line, size_t start) {
  if (start >= line.size()) return start;
  if (!is_name_byte(line[start]) && line[start] != '(') {
    for (const std::string_view sign : {"<<<", "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
                                        "++",  "--",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "->"}) {
      if (line.substr(start).starts_with(sign)) return start + sign.size();
    }
    return start + 1;
  }
  for (size_t end = end_of_name(line, start);;) {
    const std::string_view rest = line.substr(end);
    size_t next = end;
    if (rest.starts_with('(') || rest.starts_with('[')) next = end_of_brackets(line, end);
    if (rest.starts_with('.')) next = end_of_name(line, end + 1);
    if (rest.starts_with("->") || rest.starts_with("::")) next = end_of_name(line, end + 2);
    if (next == end) return end;
    end = next;
  }
}

std::vector<std::string> split_saved_lines(std::string_view bytes) {
  std::vector<std::string> lines;
  for (size_t at = 0; at <= bytes.size();) {
    const size_t end = std::min(bytes.find_first_of("\r\n", at), bytes.size());
    lines.emplace_back(bytes.substr(at, end - at));
    at = end + (bytes.substr(end).starts_with("\r\n") ? 2 : 1);
  }
  return lines;
}

}  // namespace

std::string identity_of(const std::string& path) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  return error ? path : real.string();
}

std::string path_of(const llvm::DIFile& file) {
  return (std::filesystem::path(file.getDirectory().str()) / file.getFilename().str()).string();
}

Places::Places(const std::string& main_path, std::vector<std::string> library_folders,
               const std::map<std::string, std::string>& edited)
    : library_folders_(std::move(library_folders)),
      main_folder_(std::filesystem::path(identity_of(main_path)).parent_path()) {
  for (std::string& folder : library_folders_) folder = identity_of(folder);
  for (const auto& [path, text] : edited) edited_[identity_of(path)] = text;
  std::string text = io::read_file(main_path, syntax::kMaxFileBytes);
  // An error with a line is a stray byte, which the compiler accepts in a comment.
  if (const auto error = syntax::decode(text, 0); error && error->span.line == 0) {
    throw UsageError(error->message + "; " + error->hint);
  }
  add_source(main_path, files_[identity_of(main_path)]);
}

std::string Places::contents(const std::string& path) const {
  return is_edited(path) ? edited_.at(identity_of(path)) : io::read_file(path);
}

void Places::add_source(const std::string& path, File& file) {
  const std::string bytes = contents(path);
  std::string text = valid_utf8(bytes);
  syntax::decode(text, 0);
  file.number = static_cast<int>(sources_.size());
  file.lines = split_saved_lines(bytes);
  // Dropping `..` after a link would name another file.
  const std::string plain = std::filesystem::path(path).lexically_normal();
  sources_.push_back({sources_.empty() || identity_of(plain) != identity_of(path) ? path : plain, std::move(text),
                      bytes.find("\r\n") == std::string::npos ? "\n" : "\r\n"});
}

Places::File& Places::file_at(const std::string& path) {
  File*& file = by_path_[path];
  if (file != nullptr) return *file;
  const std::string identity = identity_of(path);
  const auto [entry, is_new] = files_.try_emplace(identity);
  file = &entry->second;
  if (!is_new) return *file;
  // Some Toolkits are folders of links to files.
  const std::filesystem::path named = path;
  const std::string link = identity_of(named.parent_path()) + "/" + named.filename().string();
  const auto holds_it = [&](const std::string& folder) {
    if (lies_under(main_folder_, folder) && lies_under(identity, main_folder_)) return false;
    return lies_under(identity, folder) || lies_under(link, folder);
  };
  std::error_code error;
  file->is_library = std::ranges::any_of(library_folders_, holds_it) || !std::filesystem::is_regular_file(path, error);
  return *file;
}

bool Places::is_library(const std::string& path) { return file_at(path).is_library; }
bool Places::is_library(const llvm::DIFile* file) { return file == nullptr || is_library(path_of(*file)); }

void Places::set_shifts(const std::string& path, std::vector<Shift> shifts) {
  file_at(path).shifts = std::move(shifts);
}

int Places::saved_column(const std::string& path, int line, int clang_column) {
  int column = clang_column;
  for (const Shift& shift : file_at(path).shifts) {
    if (shift.line != line || column < shift.column) continue;
    column = column < shift.column + shift.added ? shift.column : column - shift.added + shift.removed;
  }
  return column;
}

const std::string* Places::saved_line(const std::string& path, int line) {
  File& file = file_at(path);
  if (file.is_library || line <= 0) return nullptr;
  if (file.number < 0) add_source(path, file);
  return line <= std::ssize(file.lines) ? &file.lines[line - 1] : nullptr;
}

ir::Span Places::span_of_bytes(const std::string& path, int line, size_t start, size_t length) {
  const std::string_view text = *saved_line(path, line);
  std::string_view before = text.substr(0, start);
  if (line == 1 && before.starts_with("\xEF\xBB\xBF")) before.remove_prefix(3);
  return {file_at(path).number, line, code_points(valid_utf8(before)) + 1,
          std::max(code_points(valid_utf8(text.substr(start, length))), 1)};
}

ir::Span Places::span(const std::string& path, int line, int clang_column) {
  const std::string* text = saved_line(path, line);
  if (text == nullptr) return {};
  if (clang_column == 0) return span(path, line, "");
  const size_t start = std::min<size_t>(saved_column(path, line, clang_column) - 1, text->size());
  return span_of_bytes(path, line, start, end_of_operand_or_operator(*text, start) - start);
}

ir::Span Places::span(const llvm::DILocation* location) {
  for (; location != nullptr; location = location->getInlinedAt()) {
    if (location->getFile() == nullptr) continue;
    const ir::Span found = span(path_of(*location->getFile()), static_cast<int>(location->getLine()),
                                static_cast<int>(location->getColumn()));
    if (found.line > 0) return found;
  }
  return {};
}

ir::Span Places::span(const std::string& path, int line, const std::string& name) {
  const std::string* text = saved_line(path, line);
  if (text == nullptr) return {};
  for (size_t at = 0; !name.empty() && (at = text->find(name, at)) != std::string::npos; ++at) {
    const size_t end = at + name.size();
    if ((at == 0 || !is_name_byte((*text)[at - 1])) && end_of_name(*text, end) == end) {
      return span_of_bytes(path, line, at, name.size());
    }
  }
  const size_t start = std::min(text->find_first_not_of(" \t\xEF\xBB\xBF"), text->size());
  return span_of_bytes(path, line, start, end_of_name(*text, start) - start);
}

ir::Span Places::span(const llvm::DIFile* file, int line, const std::string& name) {
  return file == nullptr ? ir::Span{} : span(path_of(*file), line, name);
}

}  // namespace kv::importer
