#pragma once

#include "faultline/config/scenario.hpp"

namespace faultline {

/// Of that file, or for "-" of standard input, however often it is asked for. Throws InputError.
std::string scenario_text(const std::string& path);

// Each throws InputError. An override is "key.path=value".

Scenario load_scenario(const std::string& path, const std::vector<std::string>& overrides = {});

/// With that command in place of the file's own.
Scenario load_for_launcher(const std::string& path, const std::vector<std::string>& overrides,
                           const std::vector<std::string>& launcher);

bool is_campaign_file(const std::string& path);

/// The same for a drill, which needs no file. Unless it says otherwise, each of that many ranks has a node to
/// itself.
Scenario load_for_drill(const std::optional<std::string>& path, const std::vector<std::string>& overrides,
                        const std::vector<std::string>& launcher, int ranks);

/// One case of a campaign.
Scenario load_case(const std::string& path, const std::vector<std::string>& overrides, int number);

/// `source` names the text in errors, and gives the scenario its default name.
Scenario parse_scenario(const std::string& text, const std::string& source,
                        const std::vector<std::string>& overrides = {});

/// Reads only the cluster and the communicator, so the text needs no workload.
Platform parse_platform(const std::string& text, const std::string& source,
                        const std::vector<std::string>& overrides = {});

/// A detector by its name, with overrides such as "hang_after=30s".
DetectorChoice choose_detector(const std::string& name, const std::vector<std::string>& overrides);

}  // namespace faultline
