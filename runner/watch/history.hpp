#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "faultline/runner/run/live/diagnosis_event.hpp"
#include "faultline/support/json_value.hpp"

namespace SQLite {  // NOLINT(readability-identifier-naming): the library's
class Database;
}

namespace faultline {

/// "2027-01-02T13:04:05.678Z".
std::string iso_time(WallTime time);

struct HostRecord {
  std::string host;
  int incidents = 0;
  int jobs = 0;
  int of_hardware = 0;  ///< incidents whose action was to drain, or to check the fabric
  std::string last;     ///< the time of the latest
};

struct HistoryFilter {
  std::optional<std::string> host;
  std::optional<std::string> job;
  std::optional<WallTime> since;
};

/// The incidents that a watch has seen, in SQLite. An incident is a diagnosis that was more than a suspicion.
/// Everything here throws InputError.
class History {
 public:
  static constexpr const char* kFile = "history.sqlite";
  static constexpr int kMostIncidents = 100'000;

  enum class Access { kRead, kWrite };

  /// Of a watch's --out folder, or in memory if that is empty.
  History(const std::filesystem::path& folder, Access access);
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  ~History();

  /// Takes the event's own JSON. What cannot be written now is written by a later call, or by `flush`.
  void note(const DiagnosisEvent& event, Json json);
  void flush();

  /// The oldest first. Each has the time at which it was raised, and `cleared_time`.
  std::vector<Json> incidents(const HistoryFilter& filter) const;
  /// Those named in the most jobs first.
  std::vector<HostRecord> hosts(const HistoryFilter& filter, int most = -1) const;

  /// A sentence, with a space before it, for a diagnosis whose hosts were named in other jobs or attempts.
  /// Otherwise nothing.
  std::string remark_on(const Diagnosis& diagnosis, const real::JobName& job) const;

 private:
  struct OpenIncident {
    std::optional<std::int64_t> row;
    std::string time;
    std::string attempt;
    Json unwritten;  ///< null if the database has its latest form
  };

  std::vector<HostRecord> hosts(const HistoryFilter& filter, int most, const std::string& other_attempt) const;

  void take_up_again(OpenIncident& incident) const;

  std::string path_;
  std::unique_ptr<SQLite::Database> database_;
  std::map<std::size_t, OpenIncident> open_;  ///< by the id of their events
};

}  // namespace faultline
