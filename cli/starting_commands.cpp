// The commands that help to write a first scenario.
#include <fmt/core.h>

#include "commands.hpp"
#include "console.hpp"
#include "faultline/config/key_tables.hpp"
#include "faultline/config/schema.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/core/names.hpp"
#include "faultline/report/catalogue.hpp"
#include "faultline/report/printable.hpp"
#include "faultline/support/json_value.hpp"
#include "faultline/support/shell.hpp"

namespace faultline {

// Made by faultline_embed.
extern const char* const kRunStarter;
extern const char* const kSuiteStarter;
extern const char* const kStudyStarter;
extern const char* const kDrillStarter;

namespace cli {

ExitStatus list_command(const Arguments& arguments) {
  if (same_name(arguments.path, "keys")) {
    print(arguments.json ? scenario_schema() : key_tables());
    return kDone;
  }
  std::vector<Topic> topics = catalogue();
  if (arguments.path.empty()) {
    std::erase_if(topics, [](const Topic& topic) { return topic.name == "examples"; });
  } else if (same_name(arguments.path, "presets")) {
    topics = {find_by_name(topics, "gpus", "topic"), find_by_name(topics, "models", "topic")};
  } else {
    topics = {find_by_name(topics, arguments.path, "topic")};
  }
  print(arguments.json ? to_json(topics) : to_text(topics));
  return kDone;
}

ExitStatus init_command(const Arguments& arguments) {
  struct Starter {
    std::string_view name;
    const char* file;
    const char* text;
    const char* next = "{1} {0} --out out/{1}";  ///< of its file and its name
  };
  const std::array starters{
      Starter{"run", "scenario.yaml", kRunStarter}, Starter{"suite", "campaign.yaml", kSuiteStarter},
      Starter{"study", "study.yaml", kStudyStarter},
      Starter{"drill", "train.py", kDrillStarter,
              "drill -- torchrun --nproc-per-node 2 --max-restarts 3 {0} --checkpoints {{dir}}"}};
  const Starter& starter = find_by_name(starters, arguments.starter, "--for");
  if (arguments.path == "-") {
    print(starter.text);
    return kDone;
  }
  const std::string file = arguments.path.empty() ? starter.file : arguments.path;
  std::error_code missing;
  if (std::filesystem::exists(file, missing)) throw InputError(file + " exists already; name another file");
  prepare_file(file);
  replace_file(file, starter.text);
  print(arguments.json
            ? dump({{"version", kJsonVersion}, {"file", file}})
            : fmt::format("Wrote {}. Next: faultline {}\n", printable(file),
                          fmt::format(fmt::runtime(starter.next), printable(for_shell(file)), starter.name)));
  return kDone;
}

ExitStatus schema_command(const Arguments&) {
  print(scenario_schema());
  return kDone;
}

}  // namespace cli
}  // namespace faultline
