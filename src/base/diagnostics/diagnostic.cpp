#include "base/diagnostics/diagnostic.hpp"

#include <algorithm>

namespace kv {

std::optional<Property> Code::property() const {
  const Property* found = std::get_if<Property>(&which);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

std::string name(const Code& code) {
  constexpr auto kCauseNames =
      std::to_array<std::string_view>({"input", "internal", "timeout", "memory", "too-large", "certificate", "contract",
                                       "import", "removable-barrier", "hang"});
  if (const std::optional<Property> property = code.property()) return std::string(name(*property));
  return std::string(kCauseNames.at(static_cast<size_t>(std::get<Cause>(code.which))));
}

Diagnostic to_diagnostic(const InputError& error) {
  Diagnostic diagnostic{
      .kind = Diagnostic::Kind::Input, .code = Cause::Input, .message = error.message, .help = error.hint};
  if (error.span.line > 0) diagnostic.labels.push_back({error.span, ""});
  return diagnostic;
}

Diagnostic internal_error(std::string message, ir::Span span) {
  Diagnostic diagnostic = to_diagnostic({std::move(message), span, "this is a bug in kverify; please report it"});
  diagnostic.kind = Diagnostic::Kind::Internal;
  diagnostic.code = Cause::Internal;
  return diagnostic;
}

std::string apply_edits(const SourceFile& file, std::vector<TextEdit> edits) {
  std::ranges::stable_sort(edits, {}, &TextEdit::span);
  std::string result;
  size_t copied = 0;
  for (const TextEdit& edit : edits) {
    result.append(file.text, copied, file.offset(edit.span.line, edit.span.column) - copied);
    result += edit.text;
    copied = file.offset(edit.span.line, edit.span.column + edit.span.length);
  }
  return result.append(file.text, copied);
}

}  // namespace kv
