#pragma once

#include <string>

#include "faultline/report/colorizer.hpp"

namespace faultline::cli {

/// To standard output. Throws InputError if that fails.
void print(std::string_view text);

/// For what is printed.
Colorizer colorize();

/// To standard error, as "faultline: <level>: <message>".
void complain(std::string_view level, std::string_view message);

/// The same for a message whose lines after the first are another program's output.
void complain_with_quotation(std::string_view level, const std::string& message);

/// To standard error, as it is.
void pass_on(std::string_view text);

inline void note(const std::string& notice) { complain("note", notice); }
inline void warn(const std::string& warning) { complain("warning", warning); }

}  // namespace faultline::cli
