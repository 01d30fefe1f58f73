#include <algorithm>

#include "faultline/core/error.hpp"
#include "faultline/core/telemetry/codec.hpp"

namespace faultline {
namespace {

// The order of fields below is the stored format: changing it needs a new telemetry version.

template <class T, class Wanted>
concept Is = std::is_same_v<std::remove_const_t<T>, Wanted>;

void fields(auto& io, Is<Signature> auto& s) { io(s.op, s.type, s.size.count); }
void fields(auto& io, Is<Milestone> auto& m) { io(m.position, m.at, m.own_time, m.gpu_time, m.calls); }
void fields(auto& io, Is<OpTiming> auto& t) { io(t.position, t.signature, t.entered_at, t.exited_at); }
void fields(auto& io, Is<PortState> auto& p) { io(p.up, p.down_events, p.retries); }
void fields(auto& io, Is<Departures> auto& d) { io(d.count, d.calls, d.communicator, d.signature); }

void fields(auto& io, Is<CallPattern> auto& p) {
  io(p.communicator, p.calls, p.known, p.known_before, p.departed_at, p.signature, p.is_settled);
}

void fields(auto& io, Is<Lane> auto& lane) {
  auto& c = lane.counters;
  io(lane.channel, lane.peer, lane.transport, c.sends_posted, c.sends_started, c.sends_done, c.receives_posted,
     c.receives_done, c.bytes_sent, c.gpu_wait, c.peer_wait, c.wire);
}

void fields(auto& io, Is<CommunicatorReport> auto& c) {
  io(c.id, c.issued, c.entered, c.completed, c.collectives, c.hash, c.current.signature, c.current.send_to,
     c.current.receive_from, c.entered_at, c.milestones, c.timings, c.lanes);
}

void fields(auto& io, Is<Symptoms> auto& s) {
  io(s.clock_percent, s.clock_reasons, s.ecc_errors, s.xid, s.collecting);
}

void fields(auto& io, Is<Checksum> auto& c) { io(c.position, c.calls, c.hash); }
void fields(auto& io, Is<Numerics> auto& n) { io(n.spoiled_step, n.spoiled_call, n.lineage, n.checksums); }

void fields(auto& io, Is<Report> auto& r) {
  io(r.rank, r.clock, r.phase, r.blocked_on, r.calls, r.steps, r.own_time, r.gpu_time, r.departures, r.ports[0],
     r.ports[1], r.step_milestones, r.communicators);
}

void require(bool holds) {
  if (!holds) throw InputError("a report is malformed");
}

class Encoder {
 public:
  explicit Encoder(Words& words) : words_(words) {}

  void operator()(const auto&... values) { (put(values), ...); }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, Duration>) {
      put(value.count());
    } else if constexpr (std::is_class_v<T>) {
      fields(*this, value);
    } else {
      words_.push_back(static_cast<std::uint64_t>(value));
    }
  }

  template <class T>
  void put(const std::optional<T>& value) {
    (*this)(value.has_value(), value.value_or(T{}));
  }

  template <class T>
  void put(const std::vector<T>& values) {
    put(values.size());
    for (const T& value : values) put(value);
  }

  template <class T>
  void put(const Sample<T>& sample) {
    put(sample.size());
    for (const T& event : sample) put(event);
    for (std::size_t i = sample.size(); i < Sample<T>::kCapacity; ++i) put(T{});
  }

  Words& words_;
};

class Decoder {
 public:
  explicit Decoder(std::span<const std::uint64_t> words) : words_(words) {}

  void operator()(auto&... values) { (get(values), ...); }
  bool done() const { return words_.empty(); }

 private:
  std::uint64_t next() {
    require(!words_.empty());
    const std::uint64_t word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, Duration>) {
      value = Duration{static_cast<std::int64_t>(next())};
      require(value > -kNever && value < kNever);
    } else if constexpr (std::is_class_v<T>) {
      fields(*this, value);
    } else {
      const std::uint64_t word = next();
      if constexpr (std::is_enum_v<T>) require(word < names_of(T{}).size());
      value = static_cast<T>(word);
    }
  }

  template <class T>
  void get(std::optional<T>& value) {
    const bool present = next() != 0;
    get(value.emplace());
    if (!present) value.reset();
  }

  template <class T>
  void get(std::vector<T>& values) {
    constexpr std::size_t kLeastWordsEach = Is<T, Checksum> ? 3 : 9;
    const std::uint64_t size = next();
    require(size <= words_.size() / kLeastWordsEach);
    values.resize(size);
    for (T& value : values) get(value);
  }

  template <class T>
  void get(Sample<T>& sample) {
    const std::uint64_t size = next();
    sample.clear();
    for (std::size_t i = 0; i < Sample<T>::kCapacity; ++i) {
      T event;
      get(event);
      if (i < size) sample.offer(event);
    }
  }

  std::span<const std::uint64_t> words_;
};

}  // namespace

// Detectors index by these numbers without looking again.
void validate(const Report& report, const Manifest& manifest) {
  const auto is_member = [&](int id) {
    return id >= 0 && id < std::ssize(manifest.communicators) &&
           contains(manifest.communicators[id].ranks, report.rank);
  };
  const auto is_peer = [&](Rank rank) { return rank >= kNoRank && rank < manifest.rank_count(); };
  require(report.rank != kNoRank && is_peer(report.rank));
  require(report.blocked_on == Report::kNotBlocked || is_member(report.blocked_on));
  require(report.departures.communicator == -1 || is_member(report.departures.communicator));
  for (const CallPattern& pattern : report.patterns)
    require(pattern.communicator == CallPattern::kAllCalls || is_member(pattern.communicator));
  for (const CommunicatorReport& communicator : report.communicators) {
    require(is_member(communicator.id));
    require(is_peer(communicator.current.send_to) && is_peer(communicator.current.receive_from));
    require(std::ranges::all_of(communicator.lanes, is_peer, &Lane::peer));
  }
}

void encode(const Report& report, Words& words) {
  words.clear();
  Encoder{words}(report);
  // Only where they say something, so that recordings without them read as they always did.
  const bool has_numerics = report.numerics != Numerics{};
  const bool has_gpu_id = report.gpu_id != 0 || has_numerics;
  const bool has_symptoms = report.symptoms != Symptoms{} || has_gpu_id;
  const bool has_step = report.quickest_step != kNever || has_symptoms;
  const bool has_driver = report.idle_time || report.times_waits || has_step;
  const bool has_death = report.fatal_signal != 0 || report.has_hung_up || has_driver;
  const bool has_stays =
      has_death || std::ranges::any_of(report.communicators, [](const auto& each) { return each.stays > 0; });
  const bool has_pcie = report.pcie_percent != 100 || has_stays;
  if (!report.patterns.empty() || has_pcie) Encoder{words}(report.patterns);
  if (has_pcie) Encoder{words}(report.pcie_percent);
  for (const CommunicatorReport& each : report.communicators) {
    if (has_stays) Encoder{words}(each.stay, each.stays, each.overlapped);
  }
  if (has_death) Encoder{words}(report.fatal_signal, report.has_hung_up);
  if (has_driver) Encoder{words}(report.idle_time, report.times_waits);
  if (has_step) Encoder{words}(report.quickest_step != kNever ? report.quickest_step : -1ns);
  if (has_symptoms) Encoder{words}(report.symptoms);
  if (has_gpu_id) Encoder{words}(report.gpu_id);
  if (has_numerics) Encoder{words}(report.numerics);
}

void decode_unchecked(std::span<const std::uint64_t> words, Report& report) {
  Decoder decoder(words);
  decoder(report);
  report.patterns.clear();
  if (!decoder.done()) decoder(report.patterns);
  report.pcie_percent = 100;
  if (!decoder.done()) decoder(report.pcie_percent);
  const bool has_stays = !decoder.done();
  for (CommunicatorReport& each : report.communicators) {
    each.stay = {};
    each.stays = each.overlapped = 0;
    if (has_stays) decoder(each.stay, each.stays, each.overlapped);
  }
  report.fatal_signal = 0;
  report.has_hung_up = false;
  if (!decoder.done()) decoder(report.fatal_signal, report.has_hung_up);
  report.idle_time.reset();
  report.times_waits = false;
  if (!decoder.done()) decoder(report.idle_time, report.times_waits);
  report.quickest_step = kNever;
  if (!decoder.done()) decoder(report.quickest_step);
  if (report.quickest_step < 0s) report.quickest_step = kNever;
  report.symptoms = {};
  if (!decoder.done()) decoder(report.symptoms);
  report.gpu_id = 0;
  if (!decoder.done()) decoder(report.gpu_id);
  report.numerics = {};
  if (!decoder.done()) decoder(report.numerics);
  require(decoder.done());
}

void decode(std::span<const std::uint64_t> words, const Manifest& manifest, Report& report) {
  decode_unchecked(words, report);
  validate(report, manifest);
}

}  // namespace faultline
