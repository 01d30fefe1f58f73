#pragma once

#include <string>

#include "faultline/core/names.hpp"

namespace faultline {

enum class Severity { kPlain, kGood, kDoubtful, kBad };
constexpr auto names_of(Severity) { return name_list("plain", "good", "doubtful", "bad"); }

/// Colours words, or by default leaves them as they are.
struct Colorizer {
  bool has_colour = false;

  /// In colour only on a terminal, and not if NO_COLOR is set.
  static Colorizer for_stream(int descriptor);

  std::string operator()(Severity severity, std::string_view text) const;
};

/// Whether the stream is a terminal that can rewrite a line.
bool is_capable_terminal(int descriptor);

}  // namespace faultline
