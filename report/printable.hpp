#pragma once

#include <string>
#include <string_view>

namespace faultline {

/// With control characters spelled out, so that a user's text cannot steer the terminal.
std::string printable(std::string_view text);

/// In lines that fit a terminal, each with that indent.
std::string wrapped(std::string_view text, std::string_view indent);

/// As `printable`, but as text in XML or HTML, inside an attribute too. The text must be UTF-8.
std::string markup_text(std::string_view text);

}  // namespace faultline
