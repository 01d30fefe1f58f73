#pragma once

#include <filesystem>

#include "faultline/config/document.hpp"

namespace faultline {

struct ModelConfig {
  Node dimensions;  ///< as a scenario's `model` would give them
  std::vector<std::string> warnings;
};

/// Reads a Hugging Face config.json. Throws InputError.
ModelConfig read_model_config(const std::filesystem::path& path);

}  // namespace faultline
