#pragma once

#include <string>
#include <vector>

namespace faultline {

struct TestCase {
  std::string name;
  std::string_view outcome;  ///< "failure", "error" or "skipped"; empty if it has passed
  std::string message;
  std::string details;
};

std::string to_junit(const std::vector<TestCase>& tests);

}  // namespace faultline
