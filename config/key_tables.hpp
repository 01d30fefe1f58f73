#pragma once

#include <string>

namespace faultline {

/// The manual's page of all scenario keys, as Markdown.
std::string key_tables();

}  // namespace faultline
