#pragma once

#include <string>

namespace faultline {

/// A JSON Schema (draft 7) of a scenario, for editors. It knows keys, names and the forms of values; what depends
/// on other values is left to the loader.
std::string scenario_schema();

}  // namespace faultline
