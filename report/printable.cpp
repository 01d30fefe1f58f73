#include "faultline/report/printable.hpp"

#include <fmt/core.h>

namespace faultline {

std::string printable(std::string_view text) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are control characters too.
    const bool is_c1 =
        byte == 0xc2 && i + 1 < text.size() && (static_cast<unsigned char>(text[i + 1]) & 0xe0) == 0x80;
    if (is_c1) {
      safe += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++i]));
    } else if (byte < 0x20 || byte == 0x7f) {
      safe += fmt::format("\\x{:02x}", byte);
    } else {
      safe += text[i];
    }
  }
  return safe;
}

// XML cannot hold control characters at all, nor U+FFFE and U+FFFF.
std::string markup_text(std::string_view text) {
  std::string xml;
  for (const char c : printable(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(c) != std::string::npos;
    xml += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    if (xml.ends_with("\xef\xbf\xbe") || xml.ends_with("\xef\xbf\xbf")) xml.back() = '\xbd';
  }
  return xml;
}

std::string wrapped(std::string_view text, std::string_view indent) {
  constexpr std::size_t kWidth = 100;
  std::string lines;
  while (!text.empty()) {
    std::size_t end = text.size();
    if (indent.size() + end > kWidth) end = text.rfind(' ', kWidth - indent.size());
    if (end == std::string_view::npos) end = std::min(text.find(' '), text.size());
    lines += fmt::format("{}{}\n", indent, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

}  // namespace faultline
