#include "faultline/logs/job_log.hpp"

#include <utility>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/random.hpp"
#include "faultline/logs/formats.hpp"
#include "faultline/support/secrets.hpp"

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;

constexpr std::size_t kMostFacts = 1'000'000;
constexpr std::size_t kMostStreams = 500'000;
constexpr std::size_t kLongestQuote = 240;

// In lines that tell nothing, between two lines of one message.
constexpr std::int64_t kLongestInterruption = 10;

// Of facts that differ only in their numbers, the first few and the last are kept.
constexpr int kMostRepeats = 4;

std::uint64_t hash_of_subject(const Fact& fact) {
  const std::hash<std::string> text;
  const bool has_code = fact.kind == Kind::kXid || fact.is_exit() || fact.is_remark();
  return hash_of(static_cast<int>(fact.kind), fact.stream, fact.rank, text(fact.host), fact.pid, fact.place,
                 fact.task, fact.bus, text(fact.group), text(fact.name), text(fact.peer),
                 has_code ? fact.number : 0, fact.is_warning, fact.sign ? static_cast<int>(*fact.sign) : -1);
}

bool is_warning(std::string_view text) { return text.substr(0, 80).find("WARNING") != std::string_view::npos; }

/// From the end of the headers that PyTorch and NCCL put before a message.
std::string quotable(std::string_view text) {
  for (const std::string_view end : {".cpp:", ".py:", ".cc:"}) {
    const std::size_t at = text.substr(0, kLongestQuote).find(end);
    const std::size_t space = text.find(' ', at);
    if (space != std::string_view::npos && (text[0] == '[' || text[space - 1] == ']') && !text.starts_with("Run"))
      text.remove_prefix(space + 1);
  }
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.size() <= kLongestQuote ? std::string(text) : std::string(text.substr(0, kLongestQuote)) + "...";
}

}  // namespace

std::string JobLog::quote(const Fact& fact) const {
  return fmt::format("{}:{} \"{}\"", file_of(fact).name, fact.line, quotable(masked(fact.text)));
}

void LogReader::begin_file(std::string name) {
  log_.files.push_back({std::move(name)});
  streams_.clear();
  contexts_.clear();
  untimed_.clear();
  clock_ = kLongAgo;
  splitter_.emplace([this](std::string_view line, std::int64_t number) { read_line(line, number); });
}

void LogReader::end_file() {
  splitter_->finish();
  // An empty file still shows that its rank's output was collected.
  if (streams_.empty()) stream_of({});
  for (auto& [stream, context] : contexts_) keep_last_line(context);
}

int LogReader::stream_of(const LineHeader& header) {
  if (const auto known = streams_.find(header.label); known != streams_.end()) return known->second;
  // So many are no launcher's labels, but numbered lines.
  if (log_.streams.size() >= kMostStreams && !header.label.empty()) return stream_of({});
  log_.streams.push_back({static_cast<int>(log_.files.size()) - 1, header.task, short_host(header.host)});
  return streams_.emplace(header.label, log_.streams.size() - 1).first->second;
}

void LogReader::read_line(std::string_view line, std::int64_t number) {
  const LineHeader header = take_header(line);
  line_ = number;
  stream_ = stream_of(header);
  if (header.is_teed) log_.files.back().is_teed = true;
  while (!line.empty()) {
    const Rank rank = take_rank(line);
    const std::string_view text = line.substr(0, find_rank(line));
    line.remove_prefix(text.size());
    if (rank != kNoRank) log_.streams[stream_].ranks[rank] = number;
    read_message(text, rank, header.time ? header.time : time_in(text));
  }
}

Clock LogReader::since_origin(Clock time) {
  if (!origin_) origin_ = time;
  return (time - *origin_ + 2 * kYear + kYear / 2) % kYear - kYear / 2;
}

void LogReader::set_clock(Clock time) {
  // Where time goes back, one log has been appended to another.
  constexpr Clock kOutOfOrder = 60;
  for (const std::size_t index : untimed_) {
    if (time + kOutOfOrder >= clock_) log_.facts[index].time.latest = std::max(time, clock_);
  }
  untimed_.clear();
  clock_ = time;
}

void LogReader::read_message(std::string_view text, Rank rank, std::optional<Clock> time) {
  if (time) set_clock(since_origin(*time));
  std::optional<Fact> fact = recognise(text);
  LogFile& file = log_.files.back();
  Context& open = contexts_[stream_];
  const auto place = [&](Fact& each) {
    each.stream = stream_;
    each.line = line_;
    each.progress = file.progress;
    each.others = file.others;
    each.time = {clock_, time ? clock_ : kFarAhead};
    each.has_rank_prefix = rank != kNoRank;
    each.text = text.substr(0, kLongestMessage);
    if (each.kind == Kind::kLastLine || (rank != kNoRank && each.kind != Kind::kSpeaksFor)) each.rank = rank;
  };
  // A script that logs an exception as a warning has caught it.
  const bool follows_warning =
      std::exchange(was_warning_, time && (!fact || fact->is_remark()) && is_warning(text));
  if (fact && fact->kind == Kind::kTraceback && rank == kNoRank && (follows_warning || is_warning(text)))
    fact->kind = Kind::kIgnoredTraceback;
  if (fact && fact->kind == Kind::kProgress) {
    ++file.progress;
    open.last.text.clear();
    if (time) log_.last_progress = std::max(log_.last_progress, clock_);
    return;
  }
  // Frames are indented, and a traceback's length says nothing of how long the job went on.
  if (!fact && text.find_first_not_of(" *=-") == 0 && !text.starts_with("frame #"))
    ++file.others, place(open.last);
  if (!fact && !open.ras) return;
  place(fact ? *fact : fact.emplace());

  if (fact->kind == Kind::kRasStart)
    open.ras.emplace(log_.ras_reports.emplace_back(), text.find('"') != std::string_view::npos);
  if (open.ras && (fact->kind >= Kind::kRasStart || fact->is_remark())) {
    TimeSpan& span = log_.ras_reports.back().time;
    const Clock known = span.latest;
    open.ras->read(text, *fact);
    if (span.latest != known) span.earliest = span.latest = since_origin(span.latest);
  }
  if (!follow(*fact, open)) return;
  if (fact->is_wait() && text.ends_with("across cluster]")) log_.has_merged_lines = true;
  if (fact->kind < Kind::kDumpSignal) fact->text = {};
  // What follows an exit must not take the place of the last words before it.
  if (fact->is_remark()) fact->number = exits_;
  if (fact->is_exit() && !open.last.text.empty()) keep_last_line(open), ++exits_;
  if (fact->task < 0 || fact->peer.empty()) return keep(std::move(*fact));
  // srun lists tasks that have ended alike.
  for (const Rank task : ranks_in(std::exchange(fact->peer, {}))) fact->task = task, keep(*fact);
}

void LogReader::keep_last_line(Context& context) {
  context.last.number = exits_;
  if (!context.last.text.empty() && context.last.text.find("Warning") == std::string::npos) keep(context.last);
  context.last.text.clear();
}

/// False if the fact is only a part of a longer message.
bool LogReader::follow(Fact& fact, Context& context) {
  Fact& subject = context.subject;
  const auto take_subject = [&](const Fact& from) {
    if (from.kind != Kind::kHarmless && fact.others - from.others < kLongestInterruption)
      std::tie(fact.host, fact.rank, fact.local_rank, fact.task) =
          std::tie(from.host, from.rank, from.local_rank, from.task);
  };
  switch (fact.kind) {
    case Kind::kIgnoredTraceback:
    case Kind::kTraceback:
      if (context.traceback != Kind::kIgnoredTraceback) context.traceback = fact.kind;
      return false;
    case Kind::kPeerGone:
      fact.is_fatal = !fact.is_warning && std::exchange(context.traceback, Kind::kHarmless) == Kind::kTraceback;
      if (fact.is_fatal) take_subject(subject);
      return true;
    case Kind::kException: {
      const Kind traceback = std::exchange(context.traceback, Kind::kHarmless);
      // PyTorch gives the rank's prefix only to an exception that nothing has caught.
      const bool is_fatal =
          traceback == Kind::kTraceback ||
          (fact.has_rank_prefix && traceback != Kind::kIgnoredTraceback && fact.text.starts_with(fact.name));
      fact.kind = is_fatal && !fact.is_warning ? Kind::kError : Kind::kComplaint;
      fact.is_logged = !fact.text.starts_with(fact.name);
      if (traceback == Kind::kIgnoredTraceback) return false;
      if (fact.kind == Kind::kComplaint) return true;
    }
      [[fallthrough]];
    case Kind::kError:
      if (fact.is_warning) return false;
      take_subject(subject);
      fact.sign = fact.sign.value_or(Sign::kOwnError);
      if (subject.kind == Kind::kSpeaksFor) subject = {};
      return true;
    case Kind::kDumpSignal:
      // With an op still open, the rank waits too, and only its own timeout has not come yet.
      if (fact.enqueued > fact.number) {
        fact.kind = Kind::kAborting;
        ++fact.number;
      }
      return true;
    case Kind::kSummaryRank:
      fact.host = subject.host;
      [[fallthrough]];
    case Kind::kSpeaksFor:
    case Kind::kSummaryHost:
      subject = fact;
      return false;
    case Kind::kSummaryExit:
      fact.kind = Kind::kExit;
      [[fallthrough]];
    case Kind::kEnded:
      if (fact.task < 0 && subject.kind != Kind::kExit) take_subject(subject);
      // torchrun's summary may go on with this process's error.
      subject = fact.kind == Kind::kExit && subject.kind != Kind::kHarmless ? fact : Fact{};
      return true;
    default:
      if (fact.kind == Kind::kLaunch) subject = {};
      return fact.kind < Kind::kTraceback;
  }
}

void LogReader::keep(Fact fact) {
  Repeats& repeats = repeats_[hash_of_subject(fact)];
  if (repeats.count < kMostRepeats) {
    if (log_.facts.size() == kMostFacts) throw TooManyMessages();
    repeats = {repeats.count + 1, log_.facts.size()};
    log_.facts.emplace_back();
  }
  untimed_.erase(repeats.last);
  if (fact.time.latest == kFarAhead) untimed_.insert(repeats.last);
  log_.facts[repeats.last] = std::move(fact);
}

}  // namespace faultline::logs
