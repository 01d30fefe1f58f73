#pragma once

#include <string>
#include <vector>

namespace faultline {

/// Things of one sort that a user can name.
struct Topic {
  struct Entry {
    std::string name;
    std::string meaning;
  };

  std::string name;
  std::vector<Entry> entries;
};

/// Fault kinds, GPUs, models, detectors, policies, and the example files that came with this program.
std::vector<Topic> catalogue();

}  // namespace faultline
