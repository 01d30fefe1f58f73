#include "console.hpp"

#include <sstream>
#include <system_error>

#include <fmt/core.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/report/printable.hpp"

namespace faultline::cli {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw InputError("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

void pass_on(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

Colorizer colorize() { return Colorizer::for_stream(STDOUT_FILENO); }

void complain(std::string_view level, std::string_view whole_message) {
  // A message quotes what it is about, which may be most of a file.
  constexpr std::size_t kShownAtEachEnd = 1000;
  std::string message(whole_message);
  if (message.size() > 3 * kShownAtEachEnd)
    message.replace(kShownAtEachEnd, message.size() - 2 * kShownAtEachEnd, " [...] ");
  const Severity severity =
      level == "note" ? Severity::kPlain : (level == "warning" ? Severity::kDoubtful : Severity::kBad);
  std::fputs(
      fmt::format("faultline: {}: {}\n", Colorizer::for_stream(STDERR_FILENO)(severity, level), printable(message))
          .c_str(),
      stderr);
}

void complain_with_quotation(std::string_view level, const std::string& message) {
  std::istringstream lines(message);
  std::string line;
  std::getline(lines, line);
  complain(level, line);
  while (std::getline(lines, line)) pass_on("  | " + printable(line) + '\n');
}

}  // namespace faultline::cli
