#include "faultline/runner/analysis/json_lines.hpp"

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/telemetry/codec.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {
namespace {

Json rank_or_null(Rank rank) { return rank < 0 ? Json() : Json(rank); }

Json json_of(const Signature& signature) {
  return {{"op", name_of(signature.op)}, {"dtype", name_of(signature.type)}, {"bytes", signature.size.count}};
}

Json json_of(const Milestone& milestone) {
  return {{"position", milestone.position},
          {"at_s", to_seconds(milestone.at)},
          {"own_time_s", to_seconds(milestone.own_time)},
          {"gpu_time_s", to_seconds(milestone.gpu_time)},
          {"calls", milestone.calls}};
}

Json json_of(const OpTiming& timing) {
  return {{"position", timing.position},
          {"signature", json_of(timing.signature)},
          {"entered_at_s", to_seconds(timing.entered_at)},
          {"exited_at_s", to_seconds(timing.exited_at)}};
}

Json json_of(const Lane& lane) {
  const LaneCounters& counters = lane.counters;
  return {{"channel", lane.channel},
          {"peer", rank_or_null(lane.peer)},
          {"transport", name_of(lane.transport)},
          {"sends_posted", counters.sends_posted},
          {"sends_started", counters.sends_started},
          {"sends_done", counters.sends_done},
          {"receives_posted", counters.receives_posted},
          {"receives_done", counters.receives_done},
          {"bytes_sent", counters.bytes_sent},
          {"gpu_wait_s", to_seconds(counters.gpu_wait)},
          {"peer_wait_s", to_seconds(counters.peer_wait)},
          {"wire_s", to_seconds(counters.wire)}};
}

Json json_of(const Checksum& sum) {
  return {{"position", sum.position}, {"calls", sum.calls}, {"hash", fmt::format("{:016x}", sum.hash)}};
}

template <class Items>
Json list_of(const Items& items) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const CommunicatorReport& op) {
  return {{"id", op.id},
          {"issued", op.issued},
          {"entered", op.entered},
          {"completed", op.completed},
          {"collectives", op.collectives},
          {"hash", fmt::format("{:016x}", op.hash)},
          {"signature", json_of(op.current.signature)},
          {"send_to", rank_or_null(op.current.send_to)},
          {"receive_from", rank_or_null(op.current.receive_from)},
          {"entered_at_s", to_seconds(op.entered_at)},
          {"milestones", list_of(op.milestones)},
          {"timings", list_of(op.timings)},
          {"lanes", list_of(op.lanes)}};
}

Diagnosis read_belief(Json json, int ranks) {
  if (!json.is_object() || !json.contains("class"))
    throw InputError(R"(each entry needs a class, as in {"class": "H1", "ranks": [5]})");
  for (auto entry = json.begin(); entry != json.end();
       entry = entry->is_null() ? json.erase(entry) : std::next(entry))
    index_of_name(entry.key(), name_list("class", "ranks", "component", "action", "evidence", "ambiguous"),
                  "field");
  Diagnosis belief{.fault_class = parse_name<FaultClass>(json.at("class").get<std::string>(), "class"),
                   .component = parse_name<Component>(json.value("component", "unknown"), "component"),
                   .action = parse_name<Action>(json.value("action", "investigate"), "action"),
                   .evidence = json.value("evidence", ""),
                   .is_ambiguous = json.value("ambiguous", false)};
  for (const Json& rank : json.value("ranks", Json::array())) {
    if (!rank.is_number_unsigned() || rank >= ranks)
      throw InputError(fmt::format("ranks are whole numbers from 0 to {}", ranks - 1));
    belief.ranks.push_back(rank);
  }
  belief.ranks = sorted_set(std::move(belief.ranks));
  return belief;
}

}  // namespace

std::string manifest_line(const Manifest& manifest) {
  Json json = Json::parse(manifest_to_json(manifest));
  json["type"] = "manifest";
  return json.dump() + '\n';
}

std::string report_line(const Report& report, Duration now) {
  Json json{{"type", "report"},
            {"now_s", to_seconds(now)},
            {"rank", report.rank},
            {"clock_s", to_seconds(report.clock)},
            {"phase", name_of(report.phase)},
            {"blocked_on", rank_or_null(report.blocked_on)},
            {"calls", report.calls},
            {"steps", report.steps},
            {"own_time_s", to_seconds(report.own_time)},
            {"gpu_time_s", report.gpu_time ? Json(to_seconds(*report.gpu_time)) : Json()},
            {"idle_time_s", report.idle_time ? Json(to_seconds(*report.idle_time)) : Json()},
            {"times_waits", report.times_waits},
            {"departures", report.departures.count},
            {"step_milestones", list_of(report.step_milestones)},
            {"ports", Json::object()},
            {"communicators", Json::array()}};
  if (const Symptoms& symptoms = report.symptoms; symptoms != Symptoms{}) {
    json["symptoms"] = {{"clock_percent", symptoms.clock_percent},
                        {"clock_reasons", symptoms.clock_reasons},
                        {"ecc_errors", symptoms.ecc_errors},
                        {"xid", symptoms.xid},
                        {"collecting_s", to_seconds(symptoms.collecting)}};
  }
  if (const Numerics& numerics = report.numerics; numerics != Numerics{}) {
    json["numerics"] = {{"spoiled_step", numerics.spoiled_step},
                        {"spoiled_call", numerics.spoiled_call},
                        {"lineage", fmt::format("{:016x}", numerics.lineage)},
                        {"checksums", list_of(numerics.checksums)}};
  }
  if (report.gpu_id != 0) json["gpu_id"] = fmt::format("{:016x}", report.gpu_id);
  if (report.fatal_signal != 0) json["fatal_signal"] = report.fatal_signal;
  if (report.has_hung_up) json["hung_up"] = true;
  for (const Transport transport : kTransports) {
    if (const std::optional<PortState>& port = report.port(transport))
      json["ports"][std::string(name_of(transport))] = {
          {"up", port->up}, {"down_events", port->down_events}, {"retries", port->retries}};
  }
  for (const CommunicatorReport& op : report.communicators) json["communicators"].push_back(json_of(op));
  return json.dump() + '\n';
}

std::string tick_line(Duration now) { return Json{{"type", "tick"}, {"now_s", to_seconds(now)}}.dump() + '\n'; }

std::vector<Diagnosis> read_beliefs(const std::string& line, int ranks) try {
  const Json list = Json::parse(line, nullptr, false);
  if (!list.is_array())
    throw InputError(
        R"(expected a JSON list, such as [] or [{"class": "H1", "ranks": [5]}]; print all else to standard error)");
  std::vector<Diagnosis> beliefs;
  for (const Json& entry : list) beliefs.push_back(read_belief(entry, ranks));
  return beliefs;
} catch (const Json::exception& error) {
  throw InputError(error.what());
}

}  // namespace faultline
