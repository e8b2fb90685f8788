#include "driver/fixes/apply.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "base/diagnostics/utf8.hpp"
#include "base/io/destination.hpp"
#include "base/io/files.hpp"

namespace kv::fixes {
namespace {

// The edits of one file, by the offsets of its bytes.
class Patch {
 public:
  explicit Patch(const SourceFile& source) : file{source.path, io::read_file(source.path), ""}, source_(source) {
    const std::string& bytes = file.before;
    std::string text;
    for (size_t at = bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0; at <= bytes.size();) {
      const size_t end = std::min(bytes.find_first_of("\r\n", at), bytes.size());
      line_starts_.push_back(at);
      text += valid_utf8(std::string_view(bytes).substr(at, end - at)) + (end < bytes.size() ? "\n" : "");
      at = end + (bytes.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    }
    is_current_ = text == source.text;
  }

  // Why the edit cannot be made, or null. `owner` is the kernel's place.
  const char* add(const TextEdit& edit, const Fix& fix, const std::string& owner) {
    if (!is_current_) return "the file has changed since it was read";
    const std::optional<size_t> begin = offset(edit.span.line, edit.span.column),
                                end = offset(edit.span.line, edit.span.column + edit.span.length);
    if (!begin || !end) return "its line is not valid UTF-8";
    const Piece piece{*begin, *end, edit.text, fix.precondition, owner};
    for (Piece& other : pieces_) {
      if (other.begin == piece.begin && other.end == piece.end && (other.text == piece.text || merge(other, piece)))
        return nullptr;
      const bool touches = other.begin <= piece.end && piece.begin <= other.end;
      if (touches && &other - pieces_.data() < settled_) return "it clashes with another fix; run --fix again";
    }
    pieces_.push_back(piece);
    return nullptr;
  }

  // The edits so far belong to other fixes than those that follow.
  void settle() { settled_ = std::ssize(pieces_); }

  EditedFile finish() {
    std::ranges::stable_sort(pieces_, {}, &Piece::begin);
    size_t copied = 0;
    for (const Piece& piece : pieces_) {
      file.after += file.before.substr(copied, piece.begin - copied) + source_.as_saved(piece.text);
      copied = piece.end;
    }
    file.after += file.before.substr(copied);
    return std::move(file);
  }

  EditedFile file;

 private:
  struct Piece {
    size_t begin = 0, end = 0;
    std::string text, precondition, owner;
  };

  std::optional<size_t> offset(int line, int column) const {
    const std::string_view lead = first_code_points(source_.line(line), column - 1);
    const size_t start = line_starts_.at(line - 1);
    if (file.before.compare(start, lead.size(), lead) != 0) return std::nullopt;
    return start + lead.size();
  }

  // Two instances of one kernel, whose texts differ in their preconditions alone, get the conjunction.
  static bool merge(Piece& known, const Piece& piece) {
    if (known.owner != piece.owner || known.precondition.empty() || piece.precondition.empty()) return false;
    if (boost::replace_last_copy(known.text, known.precondition, piece.precondition) != piece.text) return false;
    if (boost::contains(known.precondition + piece.precondition, "forall")) return false;
    std::vector<std::string> old_parts, new_parts;
    boost::iter_split(old_parts, known.precondition, boost::first_finder(" && "));
    boost::iter_split(new_parts, piece.precondition, boost::first_finder(" && "));
    std::string both = known.precondition;
    for (const std::string& part : new_parts) {
      if (std::ranges::count(old_parts, part) == 0) both += " && " + part;
    }
    boost::replace_last(known.text, known.precondition, both);
    known.precondition = both;
    return true;
  }

  SourceFile source_;
  std::vector<size_t> line_starts_;
  bool is_current_ = false;
  std::vector<Piece> pieces_;
  ptrdiff_t settled_ = 0;
};

using Patches = std::map<io::FileId, Patch>;

const Fix* first_fix(const KernelResult& kernel) {
  for (const Diagnostic& finding : kernel.findings) {
    if (!finding.fixes.empty()) return &finding.fixes.front();
  }
  return nullptr;
}

// All of the fix's edits or none. Throws UsageError.
void add_fix(const Fix& fix, const FileResult& file, const std::string& place, const std::string& line,
             Patches& patches) {
  Patches changed;
  for (const TextEdit& edit : fix.edits) {
    const SourceFile& source = file.sources.at(edit.span.file);
    const std::optional<io::FileId> id = io::identify(source.path);
    if (!id) throw UsageError("`" + source.path + "` is no plain file");
    if (!changed.contains(*id)) changed.emplace(*id, patches.contains(*id) ? patches.at(*id) : Patch(source));
    if (const char* obstacle = changed.at(*id).add(edit, fix, place)) throw UsageError(obstacle);
  }
  for (auto& [id, patch] : changed) {
    patch.settle();
    if (&patch == &changed.begin()->second && std::ranges::count(patch.file.made, line) == 0)
      patch.file.made.push_back(line);
    patches.insert_or_assign(id, std::move(patch));
  }
}

// By input: the titles of the proved kernels.
std::map<std::string, std::multiset<std::string>> proved_kernels(const std::vector<FileResult>& results) {
  std::map<std::string, std::multiset<std::string>> proved;
  for (const FileResult& file : results) {
    for (const KernelResult& kernel : file.kernels) {
      if (kernel.verdict == Verdict::Proved) proved[file.path].insert(kernel.title());
    }
  }
  return proved;
}

}  // namespace

Plan plan(const std::vector<FileResult>& results) {
  Plan made;
  Patches patches;
  for (const FileResult& file : results) {
    for (const KernelResult& kernel : file.kernels) {
      const Fix* fix = first_fix(kernel);
      if (!fix || kernel.is_listed()) continue;
      const std::string place = fmt::format("{}:{}", file.path_of(kernel.span), kernel.span.line);
      const std::string line = fmt::format("{}: `{}`: {}", place, kernel.title(), fix->description);
      try {
        add_fix(*fix, file, place, line, patches);
      } catch (const UsageError& error) {
        made.left_out.push_back(fmt::format("{} ({})", line, error.what()));
      }
    }
  }
  for (const FileResult& file : results) {
    for (const SourceFile& source : file.sources) {
      const std::optional<io::FileId> id = io::identify(source.path);
      if (id && patches.contains(*id)) patches.at(*id).file.readers.insert(file.path);
    }
  }
  for (auto& [id, patch] : patches) made.files.push_back(patch.finish());
  std::ranges::sort(made.files, {}, &EditedFile::path);
  return made;
}

std::set<std::string> worsened(const std::vector<FileResult>& before, const std::vector<FileResult>& after) {
  std::set<std::string> inputs;
  auto still_proved = proved_kernels(after);
  for (const auto& [path, titles] : proved_kernels(before)) {
    if (!std::ranges::includes(still_proved[path], titles)) inputs.insert(path);
  }
  std::map<std::string, ptrdiff_t> errors;
  for (const FileResult& file : before) errors[file.path] -= std::ssize(file.errors);
  for (const FileResult& file : after) errors[file.path] += std::ssize(file.errors);
  for (const auto& [path, gained] : errors) {
    if (gained > 0) inputs.insert(path);
  }
  return inputs;
}

}  // namespace kv::fixes
