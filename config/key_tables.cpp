#include "faultline/config/key_tables.hpp"

#include <fmt/ranges.h>

#include "faultline/config/form.hpp"
#include "faultline/faults/fault.hpp"

namespace faultline {
namespace {

using FormKind = Form::Kind;

std::string words_for(const Form& form) {
  std::vector<std::string> words;
  words.reserve(form.choices.size() + form.parts.size());
  for (const std::string& choice : form.choices) words.push_back('`' + choice + '`');
  for (const Form& part : form.parts) words.push_back(words_for(part));
  switch (form.kind) {
    case FormKind::kScalar: {
      const std::string name = form.name == "truth"
                                   ? "true or false"
                                   : (form.name == "line_rate" ? "rate, or as in `400G`" : form.name);
      return form.limits.empty() ? name : fmt::format("{}, {}", name, form.limits);
    }
    case FormKind::kChoice:
      return fmt::format("{}", fmt::join(words, ", "));
    case FormKind::kEither:
      return fmt::format("{}", fmt::join(words, "; or "));
    case FormKind::kList:
      return words.front() == "a map" ? "a list of maps" : fmt::format("a list, each {}", words.front());
    case FormKind::kReference:
      return fmt::format("a [{0}](#{0})", form.name);
    case FormKind::kAnything:
      return "anything";
    default:
      return "a map";
  }
}

std::string row_of(const std::string& prefix, const KeyForm& key) {
  return fmt::format("| `{}{}` | {} | {} | {} |\n", prefix, key.name, words_for(key.form),
                     key.fallback.find_first_not_of(' ') == std::string::npos ? "" : key.fallback, key.help);
}

/// The keys of all maps that the form may be or hold.
std::string rows_within(const Form& form, const std::string& prefix) {
  std::string rows;
  for (const Form& part : form.parts) rows += rows_within(part, prefix);
  for (const KeyForm& key : form.keys) {
    // A map that only groups keys needs no row of its own.
    if (!key.help.empty()) rows += row_of(prefix, key);
    rows += rows_within(key.form, prefix + key.name + (key.form.kind == FormKind::kList ? "[]." : "."));
  }
  return rows;
}

std::string table_of(const std::string& title, const std::string& rows) {
  return rows.empty()
             ? ""
             : fmt::format("\n## {}\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n{}", title, rows);
}

std::string table_of_fault_kinds() {
  std::string table = "\n| Kind | Class | Settings | Effect |\n|---|---|---|---|\n";
  for (const FaultKind& kind : fault_kinds()) {
    std::vector<std::string> settings;
    settings.reserve(kind.settings.size());
    for (const Setting& setting : kind.settings) settings.push_back(fmt::format("`{}`", setting.name));
    table += fmt::format("| `{}` | {} | {} | {} |\n", kind.name, name_of(kind.fault_class),
                         fmt::join(settings, ", "), kind.meaning);
  }
  return table;
}

}  // namespace

std::string key_tables() {
  const std::vector<NamedForm> forms = scenario_forms();
  std::string top;
  std::string sections;
  for (const KeyForm& key : forms.front().form.keys) {
    if (!key.help.empty()) top += row_of("", key);
    sections += table_of(key.name, rows_within(key.form, ""));
    if (key.name == "faults") sections += table_of_fault_kinds();
  }
  for (const auto& [name, form] : std::span(forms).subspan(1)) sections += table_of(name, rows_within(form, ""));
  return "# Scenario keys\n\nThis page is the output of `faultline list keys`. [Scenarios](scenarios.md) explains "
         "how the keys go together.\n" +
         table_of("Top level", top) + sections;
}

}  // namespace faultline
