#include "base/io/outputs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/diagnostics/input_error.hpp"
#include "base/io/files.hpp"
#include "base/io/seal.hpp"

namespace kv::io {
namespace {

namespace fs = std::filesystem;

constexpr auto kSourceEndings = std::to_array<std::string_view>(
    {".kv",  ".kcert", ".cu",  ".cuh", ".ptx", ".h",   ".hh",  ".hpp", ".hxx", ".h++",   ".c",  ".cc", ".cpp",
     ".cxx", ".c++",   ".inc", ".inl", ".ipp", ".tpp", ".tcc", ".def", ".in",  ".cmake", ".mk", ".py", ".pyx",
     ".rs",  ".go",    ".jl",  ".sh",  ".js",  ".ts",  ".hip", ".cl",  ".f90", ".java",  ".cs", ".lua"});

[[noreturn]] void refuse(const fs::path& path, std::string_view reason) {
  throw UsageError(fmt::format("cannot write `{}`: {}", path.string(), reason));
}

void refuse_unwritable(const fs::path& path, const Destination& destination) {
  std::error_code error;
  const fs::file_status status = fs::status(destination.path, error);
  if (path.empty()) refuse(path, "the path is empty");
  if (fs::is_directory(status)) refuse(path, "it is a folder");
  if (destination.kind != Destination::Kind::File) return;

  const fs::path folder = destination.path.parent_path() / ".";
  if (!fs::status_known(status)) refuse(path, error.message());
  if (!fs::is_directory(folder, error)) refuse(path, "its folder does not exist");
  if (access(folder.c_str(), W_OK) != 0) refuse(path, std::generic_category().message(errno));
  // The bits count too, because access() lets root write anything.
  constexpr fs::perms kWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  if (fs::exists(status) && ((status.permissions() & kWrite) == fs::perms::none || access(path.c_str(), W_OK) != 0)) {
    refuse(path, "it is read-only");
  }
}

// Why the file is somebody's work, or null.
const char* worth_keeping(const fs::path& path, const Destination& destination) {
  std::error_code absent;
  if (destination.kind != Destination::Kind::File || fs::file_size(path, absent) == 0 || absent) return nullptr;
  switch (origin_of(path)) {
    case Origin::Generated: return nullptr;
    case Origin::Edited: return "it has been edited since kverify wrote it";
    case Origin::Other: break;
  }
  if (has_ending(destination.path, ".kcert")) return "it is a certificate";
  const bool is_source = is_named_like_source(path) || is_named_like_source(destination.path);
  return is_source ? "it holds source text that kverify did not write" : nullptr;
}

void refuse_loss(const fs::path& path, bool force) {
  const Destination destination = destination_of(path);
  refuse_unwritable(path, destination);
  if (const char* reason = force ? nullptr : worth_keeping(path, destination)) {
    refuse(path, fmt::format("{}; --force replaces it", reason));
  }
}

[[noreturn]] void refuse_input(const fs::path& input) {
  throw UsageError(fmt::format("the output would overwrite {}, which this run reads", input.string()));
}

}  // namespace

bool is_named_like_source(const fs::path& path) {
  return path.filename() == "Makefile" || path.filename() == "CMakeLists.txt" ||
         std::ranges::any_of(kSourceEndings, [&](std::string_view ending) { return has_ending(path, ending); });
}

void Outputs::reads(const fs::path& path) {
  const std::optional<FileId> id = identify(path);
  if (!id) return;
  inputs_.emplace(*id, path);
  if (outputs_.erase(*id) > 0) refuse_input(path);
}

bool Outputs::is_input(const fs::path& path) const {
  const std::optional<FileId> id = identify(path);
  return id && inputs_.contains(*id);
}

void Outputs::refuse_clash(const fs::path& path) const {
  const std::optional<FileId> id = identify(path);
  if (!id) return;
  if (inputs_.contains(*id)) refuse_input(inputs_.at(*id));
  if (outputs_.contains(*id)) throw UsageError("two outputs would be written to " + outputs_.at(*id).string());
}

void Outputs::writes(const fs::path& path) {
  refuse_clash(path);
  refuse_loss(path, force_);
  // What is written through replaces nothing, so outputs may share it.
  const std::optional<FileId> id = identify(path);
  if (id && destination_of(path).kind == Destination::Kind::File) outputs_.emplace(*id, path);
}

void Outputs::updates(const fs::path& path) {
  writes(path);
  updated_.insert(path);
}

void Outputs::write(const fs::path& path, std::string_view contents) const {
  refuse_loss(path, force_);  // it may have been edited during the work
  const auto old = withdrawn_.find(path);
  write_file(path, contents, old == withdrawn_.end() ? std::nullopt : std::optional(old->second));
}

void Outputs::withdraw(const std::function<bool(const fs::path&)>& only_if) {
  for (const auto& [id, path] : std::exchange(outputs_, {})) {
    const Destination destination = destination_of(path);
    std::error_code ignored;
    const fs::file_status status = fs::status(path, ignored);
    // With --force it may be source text, which only a finished run replaces.
    const bool goes = fs::is_regular_file(status) && !updated_.contains(path) && !worth_keeping(path, destination) &&
                      (!only_if || only_if(path));
    if (goes && fs::remove(destination.path, ignored)) withdrawn_[path] = status.permissions();
    outputs_.emplace(identify(path).value_or(id), path);
  }
}

void Outputs::admit_certificate(const fs::path& path, const fs::path& origin) const {
  const Destination destination = destination_of(path);
  const bool is_certificate = has_ending(destination.path, ".kcert");
  if (!is_certificate || !same_file(path, origin)) refuse_clash(path);
  is_certificate ? refuse_unwritable(path, destination) : refuse_loss(path, force_);
}

}  // namespace kv::io
