#include "faultline/report/html/page.hpp"

#include "faultline/report/printable.hpp"

namespace faultline {

// Made from files by faultline_embed.
extern const char* const kPageStyle;
extern const char* const kPageScript;

namespace html {
namespace {

constexpr const char* kPage = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="faultline {}">
<title>{} - Faultline</title>
<style>{}</style>
</head>
<body>
<header class="{}">
<h1>{}</h1>
<p class="quiet"><strong>{}</strong>: {}</p>
{}
</header>
{}{}
{}
</body>
</html>
)";

}  // namespace

Markup text(std::string_view plain) { return {markup_text(as_utf8(plain))}; }

Markup badge(Severity severity, std::string_view words) {
  return fill(R"(<span class="badge {}">{}</span>)", name_of(severity), words);
}

Markup bullets(const std::vector<std::string>& lines) {
  Markup items;
  for (const std::string& line : lines) items += fill("<li>{}</li>", line);
  return lines.empty() ? items : fill("<ul>{}</ul>\n", items);
}

Markup table(const std::vector<std::string>& titles, const std::vector<Row>& rows, std::size_t most_rows) {
  if (rows.empty()) return {};
  Markup head;
  for (const std::string& title : titles) head += fill("<th>{}</th>", title);
  Markup body;
  for (std::size_t i = 0; i < std::min(rows.size(), most_rows); ++i) {
    Markup cells;
    for (const Markup& cell : rows[i]) cells += fill("<td>{}</td>", cell);
    body += fill("<tr>{}</tr>\n", cells);
  }
  Markup whole = fill("<div class=\"scroll\"><table><tr>{}</tr>\n{}</table></div>\n", head, body);
  if (rows.size() > most_rows)
    whole += fill("<p class=\"quiet\">And {} more, which result.json has.</p>\n", rows.size() - most_rows);
  return whole;
}

Markup section(std::string_view title, const Markup& body) {
  return body.source.empty() ? body : fill("<section><h2>{}</h2>\n{}</section>\n", title, body);
}

Markup chart(std::string_view kind, const Json& data, std::string_view caption) {
  // Inside a script, only this character can begin markup.
  Markup inert;
  for (const char c : dump(data, kOneLine)) inert.source += c == '<' ? "\\u003c" : std::string(1, c);
  return fill(
      "<figure data-kind=\"{}\"><script "
      "type=\"application/json\">{}</script><figcaption>{}</figcaption></figure>\n",
      kind, inert, caption);
}

std::string render(const Page& page) {
  return fill(kPage, FAULTLINE_VERSION, page.title, Markup{kPageStyle}, name_of(page.severity), page.verdict,
              page.title, page.subtitle, page.reasons, section("Warnings", bullets(page.warnings)), page.body,
              page.has_charts ? fill("<noscript>The charts need JavaScript.</noscript>\n<script>{}</script>",
                                     Markup{kPageScript})
                              : Markup{})
      .source;
}

}  // namespace html
}  // namespace faultline
