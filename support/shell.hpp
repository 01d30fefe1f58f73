#pragma once

#include <string>

namespace faultline {

/// Quoted where needed, for a command that the user is to paste.
std::string for_shell(const std::string& word);

}  // namespace faultline
