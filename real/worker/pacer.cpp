#include "faultline/real/worker/pacer.hpp"

#include <cmath>

#include <sys/mman.h>

#include "faultline/core/error.hpp"

namespace faultline::real {

LinkReservations::LinkReservations(const Cluster& cluster) {
  using Cell = std::atomic<std::int64_t>;
  static_assert(Cell::is_always_lock_free, "a lock would not work between processes");
  const std::size_t links = Network(cluster).links();
  void* memory = mmap(nullptr, links * sizeof(Cell), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw BackendError("cannot map memory for the workers to share");
  taken_until_ = {static_cast<Cell*>(memory), links};
  std::uninitialized_value_construct(taken_until_.begin(), taken_until_.end());
}

LinkReservations::~LinkReservations() { munmap(taken_until_.data(), taken_until_.size_bytes()); }

Duration LinkReservations::reserve(LinkId link, Duration earliest, Duration length) {
  std::int64_t before = taken_until_[link];
  Duration end{};
  do {
    end = std::max(earliest, Duration{before}) + length;
  } while (!taken_until_[link].compare_exchange_weak(before, end.count()));
  return end;
}

Bandwidth Pacer::rate(Rank from, Rank to, Duration now, int channel) {
  const Transport transport = network_.cluster().transport(from, to);
  for (const Rank end : {from, to}) {
    const int leaf = network_.cluster().leaf_of(end);
    const double share = timeline_.condition(end, now).port(transport).share;
    for (const LinkId link : network_.port_links(end, transport)) network_.set_share(link, share);
    for (const LinkId link : network_.uplinks(leaf)) network_.set_share(link, timeline_.uplink_share(leaf, now));
    timeline_.note_link_effect(end, transport, now);
  }
  double least = HUGE_VAL;
  for (const LinkId link : network_.route(from, to, channel))
    least = std::min(least, network_.capacity(link).bytes_per_second);
  return {least};
}

Duration Pacer::reserve(Rank from, Rank to, Bytes size, Duration ready, int channel) {
  Duration arrival = ready;
  for (const LinkId link : network_.route(from, to, channel)) {
    arrival = std::max(arrival, reservations_.reserve(link, ready, size / network_.capacity(link)));
  }
  return arrival;
}

}  // namespace faultline::real
