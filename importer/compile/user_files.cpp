#include "importer/compile/user_files.hpp"

#include <algorithm>
#include <filesystem>

#include "importer/compile/hiding.hpp"

namespace kv::importer {
namespace {

std::string edited(const UserFile& file, std::vector<Edit> edits, std::vector<Shift>& shifts) {
  const auto offset_of = [&](const Edit& edit) { return file.tokens.at(edit.token).offset + edit.skipped; };
  std::ranges::stable_sort(edits, {}, [&](const Edit& edit) { return std::pair(offset_of(edit), edit.removed); });
  std::string text;
  size_t copied = 0;
  for (const Edit& edit : edits) {
    const Token& token = file.tokens.at(edit.token);
    text.append(file.bytes, copied, offset_of(edit) - copied).append(edit.text);
    copied = offset_of(edit) + edit.removed;
    shifts.push_back({token.line, token.column + static_cast<int>(edit.skipped), static_cast<int>(edit.removed),
                      static_cast<int>(edit.text.size())});
  }
  return text.append(file.bytes, copied);
}

}  // namespace

UserFile::UserFile(std::string named, std::vector<int> included_at, std::string contents)
    : path(std::move(named)), position(std::move(included_at)), bytes(std::move(contents)), tokens(bytes) {}

UserFiles::UserFiles(const std::string& main_path, std::vector<std::string> include_folders, Places& places)
    : include_folders_(std::move(include_folders)), places_(places) {
  add(main_path);
}

bool UserFiles::add(const std::string& path, std::vector<int> position) {
  if (places_.is_library(path) || find(path) != nullptr) return false;
  UserFile& file = files_.emplace_back(path, std::move(position), places_.contents(path));
  by_identity_[identity_of(path)] = &file;
  add_headers_of(file);
  return true;
}

void UserFiles::add_headers_of(const UserFile& file) {
  const Tokens& tokens = file.tokens;
  const std::filesystem::path own_folder = std::filesystem::path(file.path).parent_path();
  for (int i = 0; i < tokens.size(); ++i) {
    if (tokens.at(i).directive != i || tokens.directive_of(i) != "include") continue;
    const bool is_quoted = tokens[i + 2].starts_with('"');
    if (!is_quoted && tokens[i + 2] != "<") continue;
    const size_t start = tokens.at(i + 2).offset + 1;
    const std::string name = file.bytes.substr(start, file.bytes.find_first_of("\">\n", start) - start);
    std::vector<std::string> folders = include_folders_;
    if (is_quoted) folders.insert(folders.begin(), own_folder.empty() ? "." : own_folder);
    for (const std::filesystem::path folder : folders) {
      std::error_code error;
      if (!std::filesystem::is_regular_file(folder / name, error)) continue;
      std::vector<int> position = file.position;
      position.push_back(tokens.at(i).line);
      add(folder / name, std::move(position));
      break;
    }
  }
}

UserFile* UserFiles::find(const std::string& path) {
  const auto found = by_identity_.find(identity_of(path));
  return found == by_identity_.end() ? nullptr : found->second;
}

std::set<std::string_view> UserFiles::with_macros(std::set<std::string_view> words) const {
  for (size_t before = 0; std::exchange(before, words.size()) != words.size();) {
    for (const UserFile& file : files_) {
      for (int i = 0; i < file.tokens.size(); ++i) {
        if (file.tokens.directive_of(i) == "define" && words.contains(file.tokens[i]))
          words.insert(file.tokens[file.tokens.at(i).directive + 2]);
      }
    }
  }
  return words;
}

bool UserFiles::mention(std::initializer_list<std::string_view> names) const {
  return std::ranges::any_of(files_, [&](const UserFile& file) {
    return std::ranges::any_of(names,
                               [&](std::string_view name) { return file.bytes.find(name) != std::string::npos; });
  });
}

std::map<std::string, std::string> UserFiles::rewritten(const std::vector<std::string>& definitions,
                                                        const std::string& appendix) {
  std::set<std::string> left_alone;
  for (const std::string& definition : definitions)
    left_alone.insert(definition.substr(0, definition.find_first_of("=(")));
  std::vector<const Tokens*> all_tokens;
  for (const UserFile& file : files_) {
    left_alone.merge(own_annotations(file.tokens));
    all_tokens.push_back(&file.tokens);
  }
  const AddressHiding hiding(all_tokens);
  std::map<std::string, std::string> texts;
  for (const UserFile& file : files_) {
    std::vector<Edit> edits = file.edits;
    std::ranges::move(dialect_edits(file.tokens, left_alone), std::back_inserter(edits));
    std::ranges::move(hiding.edits(file.tokens), std::back_inserter(edits));
    std::vector<Shift> shifts;
    std::string text = edited(file, std::move(edits), shifts);
    if (&file == &files_.front() && !appendix.empty()) text += "\n\n" + appendix;
    places_.set_shifts(file.path, std::move(shifts));
    if (text != file.bytes || places_.is_edited(file.path)) texts[file.path] = std::move(text);
  }
  return texts;
}

}  // namespace kv::importer
