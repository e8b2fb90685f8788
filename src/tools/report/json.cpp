// The two JSON formats: kverify's own, and SARIF 2.1.0. They share a file because the JSON library is slow to compile.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "tools/report/escape.hpp"
#include "tools/report/lessons.hpp"
#include "tools/report/report.hpp"
#include "tools/report/wording.hpp"

namespace kv::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

std::string dump(const Json& document) { return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

template <class Item, class Convert>
Json array_of(const std::vector<Item>& items, const Convert& convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

Json sizes_json(const Diagnostic& diagnostic) {
  Json sizes = Json::object();
  for (const NamedInteger& size : diagnostic.sizes) {
    sizes[size.name] = size.value.starts_with('-') ? Json(std::stoll(size.value)) : Json(std::stoull(size.value));
  }
  return sizes;
}

// kverify's own format

Json at_place(Json object, const FileResult& file, const ir::Span& span) {
  object["file"] = file.path_of(span);
  object["line"] = span.line;
  object["column"] = span.column;
  object["length"] = span.length;
  return object;
}

Json thread_json(const ThreadTrace& thread, const FileResult& file) {
  const auto event = [&](const TraceStep& step) {
    return at_place({{"action", step.action}, {"text", step.text}}, file, step.span);
  };
  return {{"block", thread.block},
          {"thread", thread.thread},
          {"events", array_of(thread.steps, event)},
          {"events_left_out", thread.steps_left_out}};
}

Json fixes_json(const Diagnostic& diagnostic, const FileResult& file) {
  const auto edit_json = [&](const TextEdit& edit) {
    return at_place({{"text", file.sources.at(edit.span.file).as_saved(edit.text)}}, file, edit.span);
  };
  return array_of(diagnostic.fixes, [&](const Fix& fix) {
    constexpr std::array kKinds = {"code", "requires", "extents"};
    return Json{{"description", fix.description},
                {"kind", kKinds.at(static_cast<size_t>(fix.kind))},
                {"requires", fix.precondition.empty() ? Json() : Json(fix.precondition)},
                {"edits", array_of(fix.edits, edit_json)}};
  });
}

// Null if there is none.
Json launch_json(const std::vector<ir::Span>& places, const FileResult& file) {
  if (places.empty()) return nullptr;
  Json object = at_place(Json::object(), file, places.front());
  object["callers"] = array_of(std::vector(places.begin() + 1, places.end()),
                               [&](const ir::Span& span) { return at_place(Json::object(), file, span); });
  return object;
}

Json finding_json(const Diagnostic& finding, const FileResult& file) {
  const Verdict verdict = finding.kind == Diagnostic::Kind::Refuted ? Verdict::Refuted : Verdict::Unknown;
  Json object = at_place({{"property", name(finding.code)}, {"verdict", name(verdict)}}, file, finding.span());
  object["listed"] = finding.listing == Listing::Listed;
  object["message"] = finding.message;
  object["sizes"] = sizes_json(finding);
  object["ordinary_sizes_fail"] = verdict == Verdict::Refuted && !finding.is_unusual;
  object["launch"] = launch_json(finding.launch, file);
  object["labels"] = array_of(finding.labels, [&](const Label& label) {
    return at_place({{"text", label.text}}, file, label.span);
  });
  object["notes"] = finding.notes;
  object["help"] = finding.help;
  object["fixes"] = fixes_json(finding, file);
  object["threads"] = array_of(finding.threads, [&](const ThreadTrace& thread) { return thread_json(thread, file); });
  return object;
}

// An error or a note.
Json message_json(const Diagnostic& diagnostic, const FileResult& file) {
  Json object = at_place({{"kind", name(diagnostic.code)}}, file, diagnostic.span());
  object["message"] = diagnostic.message;
  object["help"] = diagnostic.help;
  object["fixes"] = fixes_json(diagnostic, file);
  return object;
}

Json kernel_json(const KernelResult& kernel, const FileResult& file) {
  Json settings = Json::object(), properties = Json::object();
  for (const ir::Setting& setting : kernel.settings) settings[setting.name] = setting.value;
  for (const auto& [property, result] : kernel.properties) {
    properties[std::string(name(property))] = {{"status", name(result.status)}, {"obligations", result.obligations}};
  }
  const auto launch_entry = [&](const LaunchResult& launch) {
    Json object = launch_json(launch.places, file);
    object["contract"] = launch.contract;
    return object;
  };
  Json imports = Json::array();
  for (size_t index = 1; index < file.sources.size(); ++index) imports.push_back(file.sources[index].path);
  return {
      {"file", kernel_path(kernel, file)},
      {"input", file.path},
      {"flags", kernel.flags.empty() ? Json() : Json(kernel.flags)},
      {"imports", imports},
      {"name", kernel.name},
      {"line", kernel.span.line},
      {"settings", settings},
      {"arch", kernel.arch},
      {"verdict", name(kernel.verdict)},
      {"listed", kernel.is_listed()},
      {"contract", kernel.contract},
      {"launches", array_of(kernel.launches, launch_entry)},
      {"sizes", kernel.sizes},
      {"properties", properties},
      {"assumed",
       array_of(kernel.with_status(PropertyResult::Status::Assumed), [](Property property) { return name(property); })},
      {"certificate", kernel.certificate.empty() ? Json() : Json(kernel.certificate)},
      {"reused", kernel.reused},
      {"findings", array_of(kernel.findings, [&](const Diagnostic& finding) { return finding_json(finding, file); })},
      {"notes", array_of(kernel.notes, [&](const Diagnostic& note) { return message_json(note, file); })}};
}

Json baseline_json(const BaselineResult* baseline) {
  if (baseline == nullptr) return nullptr;
  const auto absent_json = [](const BaselineResult::Absent& entry) {
    return Json{{"file", entry.file},         {"input", entry.input},     {"kernel", entry.kernel},
                {"property", entry.property}, {"verdict", entry.verdict}, {"source", entry.source}};
  };
  return {
      {"file", baseline->path}, {"updated", baseline->is_updated}, {"absent", array_of(baseline->absent, absent_json)}};
}

// SARIF

Json sarif_text(std::string_view words) { return Json::object({{"text", words}}); }

// In a message, braces mark placeholders and are doubled to stand for themselves (section 3.11.5).
Json sarif_message(std::string_view words) {
  std::string escaped;
  for (const char byte : words) escaped.append(byte == '{' || byte == '}' ? 2 : 1, byte);
  return sarif_text(escaped);
}

Json sarif_artifact(const std::string& path) { return Json::object({{"uri", uri(path)}}); }

Json sarif_region(const ir::Span& span) {
  return {{"startLine", span.line}, {"startColumn", span.column}, {"endColumn", span.column + span.length}};
}

Json sarif_location(const FileResult& file, const ir::Span& span, const std::string& words) {
  Json location;
  location["physicalLocation"]["artifactLocation"] = sarif_artifact(file.path_of(span));
  if (span.line > 0) location["physicalLocation"]["region"] = sarif_region(span);
  if (!words.empty()) location["message"] = sarif_message(words);
  return location;
}

// A thread may race its own copy, so its name is not enough for an id.
Json sarif_thread_flow(const ThreadTrace& thread, bool is_repeat, const FileResult& file) {
  const auto visit = [&](const TraceStep& step) {
    return Json{{"location", sarif_location(file, step.span, step.text)},
                {"importance", &step == &thread.steps.back() ? "essential" : "important"}};
  };
  return {{"id", thread.name + (is_repeat ? ", earlier" : "")},
          {"message", sarif_message(thread.name)},
          {"locations", array_of(thread.steps, visit)}};
}

Json sarif_fix(const Fix& fix, const FileResult& file) {
  const auto replacement = [&](const TextEdit& edit) {
    return Json{{"deletedRegion", sarif_region(edit.span)},
                {"insertedContent", sarif_text(file.sources.at(edit.span.file).as_saved(edit.text))}};
  };
  std::map<std::string, Json> by_path;
  for (const TextEdit& edit : fix.edits) by_path[file.path_of(edit.span)].push_back(replacement(edit));
  Json changes = Json::array();
  for (const auto& [path, replacements] : by_path) {
    changes.push_back({{"artifactLocation", sarif_artifact(path)}, {"replacements", replacements}});
  }
  return {{"description", sarif_message(fix.description)}, {"artifactChanges", changes}};
}

Json sarif_result(const Entry& entry, const FileResult& file) {
  const Diagnostic& diagnostic = entry.diagnostic;
  const std::string prefix = diagnostic.kind == Diagnostic::Kind::Unknown ? "unknown: " : "";
  Json result = {{"ruleId", name(diagnostic.code)},
                 {"level", diagnostic.kind == Diagnostic::Kind::Note ? "note" : "error"},
                 {"message", sarif_message(prefix + prose(diagnostic, file))}};
  result["locations"].push_back(
      sarif_location(file, diagnostic.span(), diagnostic.labels.empty() ? "" : diagnostic.labels.front().text));
  for (size_t index = 1; index < diagnostic.labels.size(); ++index) {
    Json related = sarif_location(file, diagnostic.labels[index].span, diagnostic.labels[index].text);
    related["id"] = index;
    result["relatedLocations"].push_back(related);
  }
  for (const ThreadTrace& thread : diagnostic.threads) {
    if (thread.steps.empty()) continue;
    const ThreadTrace& first = diagnostic.threads.front();
    const bool is_repeat = &thread != &first && thread.name == first.name;
    result["codeFlows"][0]["threadFlows"].push_back(sarif_thread_flow(thread, is_repeat, file));
  }
  for (const Fix& fix : diagnostic.fixes) result["fixes"].push_back(sarif_fix(fix, file));
  if (entry.kernel) {
    result["properties"] = {
        {"kernel", entry.kernel->title()}, {"verdict", name(entry.kernel->verdict)}, {"sizes", sizes_json(diagnostic)}};
  }
  return result;
}

// Every result of a run has these two properties, or none has.
Json against_baseline(Json result, std::string_view state, const BaselineResult* baseline) {
  if (baseline == nullptr) return result;
  result["baselineState"] = state;
  result["suppressions"] = Json::array();
  if (state == "unchanged") {
    result["suppressions"].push_back(
        {{"kind", "external"}, {"status", "accepted"}, {"justification", "listed in " + baseline->path}});
  }
  return result;
}

Json sarif_absent(const BaselineResult::Absent& entry, const BaselineResult& baseline) {
  Json result = {{"ruleId", entry.property}, {"level", "note"}, {"message", sarif_message(absence(entry, baseline))}};
  result["locations"].push_back(sarif_location({.path = entry.file}, {}, ""));
  return against_baseline(std::move(result), "absent", &baseline);
}

Json sarif_rule(const Lesson& lesson) {
  return {{"id", lesson.code},
          {"shortDescription", sarif_text(lesson.summary)},
          {"fullDescription", sarif_text(lesson.explanation)},
          {"help", sarif_text(lesson.remedy)}};
}

}  // namespace

std::string json(const std::vector<FileResult>& files) {
  Json kernels = Json::array(), errors = Json::array(), notes = Json::array(), passed_over = Json::array();
  for (const FileResult& file : files) {
    for (const KernelResult& kernel : file.kernels) kernels.push_back(kernel_json(kernel, file));
    for (const Diagnostic& error : file.errors) errors.push_back(message_json(error, file));
    for (const Diagnostic& note : file.notes) notes.push_back(message_json(note, file));
    for (const PassedOver& each : file.passed_over)
      passed_over.push_back({{"file", each.path}, {"reason", name(each.reason)}});
  }
  const Summary summary = summarise(files);
  return dump({{"version", kReportVersion},
               {"kernels", kernels},
               {"errors", errors},
               {"notes", notes},
               {"passed_over", passed_over},
               {"baseline", baseline_json(baseline_of(files))},
               {"summary",
                {{"files", summary.files},
                 {"proved", summary.proved},
                 {"refuted", summary.refuted},
                 {"unknown", summary.unknown},
                 {"listed", summary.listed()},
                 {"errors", summary.input_errors + summary.internal_errors},
                 {"passed_over", passed_over.size()}}}});
}

std::string sarif(const std::vector<FileResult>& files) {
  const Summary summary = summarise(files);
  const BaselineResult* baseline = baseline_of(files);
  Json results = Json::array();
  Json invocation = {{"executionSuccessful", summary.input_errors + summary.internal_errors == 0},
                     {"exitCode", static_cast<int>(summary.status())}};
  for (const FileResult& file : files) {
    for (const Entry& entry : entries(file)) {
      if (file.path.empty()) {  // a result must have a location
        invocation["toolExecutionNotifications"].push_back(
            {{"level", entry.diagnostic.kind == Diagnostic::Kind::Note ? "note" : "error"},
             {"message", sarif_message(prose(entry.diagnostic, file))}});
      } else {
        const bool is_listed = entry.diagnostic.listing == Listing::Listed;
        results.push_back(against_baseline(sarif_result(entry, file), is_listed ? "unchanged" : "new", baseline));
      }
    }
  }
  if (baseline != nullptr) {
    for (const BaselineResult::Absent& entry : baseline->absent) results.push_back(sarif_absent(entry, *baseline));
  }
  for (const std::string& note : {assumptions(files), omissions(summary)}) {
    if (note.empty()) continue;
    invocation["toolExecutionNotifications"].push_back({{"level", "note"}, {"message", sarif_message(note)}});
  }
  Json run;
  run["tool"]["driver"] = {
      {"name", "kverify"}, {"version", KVERIFY_VERSION}, {"rules", array_of(lessons(), sarif_rule)}};
  run["columnKind"] = "unicodeCodePoints";
  run["invocations"].push_back(invocation);
  run["results"] = results;
  return dump(
      {{"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
       {"version", "2.1.0"},
       {"runs", Json::array({run})}});
}

}  // namespace kv::report
