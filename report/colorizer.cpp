#include "faultline/report/colorizer.hpp"

#include <cstdlib>

#include <fmt/core.h>
#include <unistd.h>

namespace faultline {

bool is_capable_terminal(int descriptor) {
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

Colorizer Colorizer::for_stream(int descriptor) {
  const char* refusal = std::getenv("NO_COLOR");
  return {is_capable_terminal(descriptor) && (refusal == nullptr || *refusal == '\0')};
}

std::string Colorizer::operator()(Severity severity, std::string_view text) const {
  constexpr auto kCodes = name_list("1", "1;32", "1;33", "1;31");
  return has_colour ? fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<std::size_t>(severity)], text)
                    : std::string(text);
}

}  // namespace faultline
