#include "faultline/runner/watch/history.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/chrono.h>
#include <sqlite3.h>

#include "faultline/core/error.hpp"

namespace faultline {
namespace {

constexpr int kApplicationId = 0x464C5448;  // FLTH
constexpr int kHistoryVersion = 1;

// The watch must not wait for a reader, as it tries again.
constexpr int kWritersPatienceMs = 50;
constexpr int kReadersPatienceMs = 5000;

constexpr std::size_t kMostUnwritten = 10'000;
constexpr std::size_t kMostRemarkedHosts = 3;

constexpr const char* kTables = R"(
  CREATE TABLE incidents (id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, job TEXT NOT NULL,
                          class TEXT NOT NULL, action TEXT NOT NULL, diagnosis TEXT NOT NULL,
                          attempt TEXT NOT NULL);
  CREATE TABLE hosts (host TEXT NOT NULL, incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
                      PRIMARY KEY (host, incident)) WITHOUT ROWID;
  CREATE INDEX hosts_of_incident ON hosts (incident);
  CREATE INDEX incidents_by_attempt ON incidents (attempt);
  CREATE INDEX incidents_by_time ON incidents (time);)";

std::string attempt_of(const real::JobName& job) { return fmt::format("{:016x} {}", job.attempt, job.name); }

/// `rest` follows a WHERE clause that holds the filter.
SQLite::Statement query(const SQLite::Database& database, const std::string& select, const HistoryFilter& filter,
                        const std::string& rest) {
  SQLite::Statement statement(database, select + " WHERE time >= :since" + (filter.job ? " AND job = :job" : "") +
                                            (filter.host ? " AND host = :host" : "") + rest);
  statement.bind(":since", filter.since ? iso_time(*filter.since) : "");
  if (filter.job) statement.bind(":job", *filter.job);
  if (filter.host) statement.bind(":host", *filter.host);
  return statement;
}

}  // namespace

std::string iso_time(WallTime time) {
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()) % 1s;
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)),
                     milliseconds.count());
}

History::History(const std::filesystem::path& folder, Access access)
    : path_(folder.empty() ? ":memory:" : std::filesystem::absolute(folder / kFile).string()) {
  std::error_code missing;
  if (access == Access::kRead && !std::filesystem::exists(path_, missing))
    throw InputError(fmt::format("{} has no {}; name the --out folder of a watch", folder.string(), kFile));
  try {
    // A reader that may write can also undo what a killed watch has left half written.
    database_ = std::make_unique<SQLite::Database>(
        path_, SQLite::OPEN_READWRITE | (access == Access::kWrite ? SQLite::OPEN_CREATE : 0), kReadersPatienceMs);
    const auto number = [&](const char* sql) { return database_->execAndGet(sql).getInt(); };
    if (access == Access::kWrite && number("SELECT count(*) FROM sqlite_master") == 0)
      database_->exec(fmt::format("BEGIN; {} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                                  kTables, kApplicationId, kHistoryVersion));
    if (number("PRAGMA application_id") != kApplicationId)
      throw InputError(path_ + " is not a history of faultline's; move it, or name another folder");
    if (number("PRAGMA user_version") > kHistoryVersion)
      throw InputError(path_ + " is from a newer faultline; use that");
    database_->exec("PRAGMA foreign_keys = ON");
    if (access == Access::kWrite) database_->setBusyTimeout(kWritersPatienceMs);
  } catch (const SQLite::Exception& error) {
    if (error.getErrorCode() == SQLITE_FULL || error.getErrorCode() == SQLITE_IOERR)
      throw NoRoom(fmt::format("cannot write {}: {}", path_, error.what()));
    throw InputError(fmt::format("cannot open {}: {}", path_, error.what()));
  }
}

History::~History() = default;

void History::note(const DiagnosisEvent& event, Json json) {
  if (!open_.contains(event.id) && (event.diagnosis.action == Action::kWait || open_.size() >= kMostUnwritten))
    return;
  OpenIncident& incident =
      open_.try_emplace(event.id, OpenIncident{.time = iso_time(event.time), .attempt = attempt_of(event.job)})
          .first->second;
  for (const char* key : {"version", "event", "id", "stacks"}) json.erase(key);
  json["cleared_time"] = event.diagnosis.cleared_at ? json["time"] : Json();
  incident.unwritten = std::move(json);
  flush();
}

/// A watch that is started again finds the same fault in the same processes again, which is no new incident.
void History::take_up_again(OpenIncident& incident) const {
  SQLite::Statement earlier(*database_,
                            "SELECT id, time, diagnosis FROM incidents WHERE attempt = ? AND class = ?");
  earlier.bind(1, incident.attempt);
  earlier.bind(2, incident.unwritten.at("class").get<std::string>());
  while (earlier.executeStep()) {
    const Json known = Json::parse(earlier.getColumn(2).getString(), nullptr, false);
    if (!known.is_object() || !known.value("cleared_time", Json()).is_null() ||
        known.value("ranks", Json()) != incident.unwritten.at("ranks"))
      continue;
    incident.row = earlier.getColumn(0).getInt64();
    incident.time = earlier.getColumn(1).getString();
  }
}

void History::flush() try {
  for (auto entry = open_.begin(); entry != open_.end();) {
    OpenIncident& incident = entry->second;
    Json& json = incident.unwritten;
    if (json.is_null()) {
      ++entry;
      continue;
    }
    if (!incident.row) take_up_again(incident);
    json["time"] = incident.time;
    SQLite::Transaction transaction(*database_);
    SQLite::Statement write(*database_, "REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?)");
    if (incident.row) write.bind(1, *incident.row);
    int column = 1;
    for (const char* key : {"time", "job", "class", "action"})
      write.bind(++column, json.at(key).get<std::string>());
    write.bind(++column, json.dump(kOneLine, ' ', false, Json::error_handler_t::replace));
    write.bind(++column, incident.attempt);
    write.exec();
    const std::int64_t row = database_->getLastInsertRowid();
    SQLite::Statement name(*database_, "REPLACE INTO hosts VALUES (?, ?)");
    for (const Json& host : json.at("hosts")) {
      name.bind(1, host.get<std::string>());
      name.bind(2, row);
      name.exec();
      name.reset();
    }
    database_->exec(fmt::format("DELETE FROM incidents WHERE id <= {}", row - kMostIncidents));
    transaction.commit();
    incident.row = row;
    const bool is_over = !json.at("cleared_time").is_null();
    incident.unwritten = nullptr;
    entry = is_over ? open_.erase(entry) : std::next(entry);
  }
} catch (const SQLite::Exception& error) {
  throw InputError(fmt::format("cannot write {}: {}", path_, error.what()));
}

std::vector<Json> History::incidents(const HistoryFilter& filter) const try {
  SQLite::Statement rows =
      query(*database_,
            std::string("SELECT diagnosis FROM incidents") + (filter.host ? " JOIN hosts ON incident = id" : ""),
            filter, " ORDER BY time, id");
  // The watch cannot write while rows are being read, so they are parsed afterwards.
  std::vector<std::string> texts;
  while (rows.executeStep()) texts.push_back(rows.getColumn(0).getString());
  std::vector<Json> found(texts.size());
  std::ranges::transform(texts, found.begin(), [](const std::string& text) { return Json::parse(text); });
  return found;
} catch (const std::exception& error) {
  throw InputError(fmt::format("cannot read {}: {}", path_, error.what()));
}

std::vector<HostRecord> History::hosts(const HistoryFilter& filter, int most) const {
  return hosts(filter, most, "");
}

std::vector<HostRecord> History::hosts(const HistoryFilter& filter, int most,
                                       const std::string& other_attempt) const try {
  SQLite::Statement rows = query(
      *database_,
      "SELECT host, count(*), count(DISTINCT job), sum(action IN ('drain', 'check_fabric')), max(time) FROM hosts "
      "JOIN incidents ON incident = id",
      filter,
      fmt::format(" AND attempt != :attempt GROUP BY host ORDER BY 3 DESC, 2 DESC, 4 DESC, host LIMIT {}", most));
  rows.bind(":attempt", other_attempt);
  std::vector<HostRecord> found;
  while (rows.executeStep())
    found.push_back({rows.getColumn(0).getString(), rows.getColumn(1).getInt(), rows.getColumn(2).getInt(),
                     rows.getColumn(3).getInt(), rows.getColumn(4).getString()});
  return found;
} catch (const SQLite::Exception& error) {
  throw InputError(fmt::format("cannot read {}: {}", path_, error.what()));
}

std::string History::remark_on(const Diagnosis& diagnosis, const real::JobName& job) const {
  std::string remark;
  for (const std::string& host :
       std::span(diagnosis.hosts).first(std::min(diagnosis.hosts.size(), kMostRemarkedHosts))) {
    for (const HostRecord& record : hosts({.host = host}, 1, attempt_of(job)))
      remark += fmt::format(" The host {} has been named before, in {} incident{} of {} job{}, last at {}.", host,
                            record.incidents, record.incidents == 1 ? "" : "s", record.jobs,
                            record.jobs == 1 ? "" : "s", record.last);
  }
  return remark;
}

}  // namespace faultline
