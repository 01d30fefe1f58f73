#include "faultline/detectors/program.hpp"

#include <charconv>
#include <iostream>

#include <fmt/ranges.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "faultline/core/error.hpp"
#include "faultline/core/telemetry/codec.hpp"

namespace faultline {
namespace {

std::string open_diagnoses_of(const Detector& detector) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer writer(buffer);
  const auto put = [&](const char* key, std::string_view text) {
    writer.Key(key);
    writer.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
  };
  writer.StartArray();
  for (const Diagnosis& diagnosis : detector.diagnoses()) {
    if (diagnosis.cleared_at) continue;
    writer.StartObject();
    put("class", name_of(diagnosis.fault_class));
    put("component", name_of(diagnosis.component));
    put("action", name_of(diagnosis.action));
    put("evidence", diagnosis.evidence);
    writer.Key("ambiguous");
    writer.Bool(diagnosis.is_ambiguous);
    writer.Key("ranks");
    writer.StartArray();
    for (const Rank rank : diagnosis.ranks) writer.Int(rank);
    writer.EndArray();
    writer.EndObject();
  }
  writer.EndArray();
  return buffer.GetString();
}

Words numbers_of(const std::string& line) {
  Words numbers;
  const char* end = line.data() + line.size();
  for (const char* at = line.data(); at < end; ++at) {
    const auto [next, error] = std::from_chars(at, end, numbers.emplace_back());
    if (error != std::errc{})
      throw InputError("the input is not packed; add 'encoding: packed' to this detector in the scenario");
    at = next;
  }
  if (numbers.empty()) throw InputError("a line of the input is empty");
  return numbers;
}

}  // namespace

int serve_detector(const std::function<std::unique_ptr<Detector>(const Manifest&)>& make) try {
  std::ios::sync_with_stdio(false);
  std::string line;
  std::getline(std::cin, line);
  const Manifest manifest = manifest_from_json(line);
  const std::unique_ptr<Detector> detector = make(manifest);
  Report report;
  while (std::getline(std::cin, line) && !std::cin.eof()) {
    const Words numbers = numbers_of(line);
    const Duration now(numbers.front());
    if (numbers.size() > 1) {
      decode(std::span(numbers).subspan(1), manifest, report);
      detector->receive(report, now);
    } else {
      detector->tick(now);
      std::cout << open_diagnoses_of(*detector) << '\n' << std::flush;
    }
  }
  return 0;
} catch (const InputError& error) {
  std::cerr << "detector: " << error.what() << '\n';
  return 2;
}

std::string packed_report_line(const Report& report, Duration now) {
  Words words;
  encode(report, words);
  return fmt::format("{} {}\n", now.count(), fmt::join(words, " "));
}

std::string packed_tick_line(Duration now) { return fmt::format("{}\n", now.count()); }

}  // namespace faultline
