#pragma once

#include <nlohmann/json.hpp>

#include "cli/cli_fixture.hpp"

namespace faultline {

class Diagnose : public Cli {
 protected:
  /// "H1[2]", for each diagnosis.
  std::string said(const std::filesystem::path& evidence, const std::string& more_arguments = "") {
    const Outcome outcome = faultline("diagnose --json '{}' {}", evidence.string(), more_arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    result = nlohmann::json::parse(outcome.out);
    std::string text;
    for (const nlohmann::json& diagnosis : result.at("diagnoses"))
      text += diagnosis.at("class").get<std::string>() + diagnosis.at("ranks").dump();
    return text;
  }

  const nlohmann::json& only(const char* field) const { return result.at("diagnoses").at(0).at(field); }

  nlohmann::json result;
};

}  // namespace faultline
