#include "faultline/config/drill_result.hpp"

#include <numeric>

#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

void adopt_drill(const std::string& path, RecoverySettings& settings) try {
  const std::filesystem::path file = std::filesystem::is_directory(path) ? path + "/result.json" : path;
  const Json result = Json::parse(read_file(file, Bytes{16 << 20}));
  DrilledTimes& drill = settings.drill.emplace(DrilledTimes{path});
  std::array<std::vector<Duration>, 2> pauses;  // without a restart, and with one
  bool has_link_case = false;
  for (const Json& each : result.at("cases")) {
    const std::string name = each.at("name");
    has_link_case = has_link_case || (name == "link_drop" && !each.at("passed").is_null());
    if (each.at("survived") != true || each.at("recovery_s").is_null()) continue;
    const auto time_of = [&](const char* key) {
      return from_seconds(each.at(key).is_null() ? 0 : std::max(each.at(key).get<double>(), 0.0));
    };
    const Duration noticed = time_of("noticed_s");
    pauses[each.value("restarted", true) ? 1 : 0].push_back(std::max(time_of("recovery_s") - noticed, Duration{}));
    if (name == "crash") drill.crash = noticed;
    if (name == "stall") drill.hang = noticed;
    if (name == "link_drop") drill.dead_link = noticed;
  }
  if (!has_link_case) drill.dead_link = drill.hang;
  for (const char* needed : {"crash", "stall"}) {
    if (std::ranges::none_of(result.at("cases"), [&](const Json& each) { return each.at("name") == needed; }))
      throw InputError(std::string("this drill lacks the case ") + needed +
                       "; run it with at least --only crash,stall");
  }
  for (const auto& [times, setting] :
       {std::pair(pauses[0], &settings.reconfigure_time), {pauses[1], &settings.restart_time}}) {
    if (!times.empty())
      *setting = std::chrono::round<std::chrono::milliseconds>(std::reduce(times.begin(), times.end()) /
                                                               std::ssize(times));
  }
} catch (const Json::exception&) {
  throw InputError(path + " is not the result of a drill; make one with faultline drill --out");
}

}  // namespace faultline
