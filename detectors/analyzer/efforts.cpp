#include "faultline/detectors/analyzer/efforts.hpp"

#include <algorithm>
#include <utility>

namespace faultline::analyzer {
namespace {

constexpr std::size_t kMostSlots = 64;

/// A bit for each of a rank's communicators whose ops run beside the program, as FSDP's do: other ops begin during
/// them. The ranks of a role decide together, so that they stay comparable.
std::uint64_t overlapping_in(const JobView& view, const Ranks& role) {
  constexpr std::size_t kMostAsked = 64;
  std::array<double, kMostSlots> stays{};
  std::array<double, kMostSlots> overlapped{};
  for (std::size_t i = 0; i < std::min(role.size(), kMostAsked); ++i) {
    const std::vector<CommunicatorReport>& communicators = view.report(role[i]).communicators;
    for (std::size_t slot = 0; slot < std::min(communicators.size(), kMostSlots); ++slot) {
      stays[slot] += static_cast<double>(communicators[slot].stays);
      overlapped[slot] += static_cast<double>(communicators[slot].overlapped);
    }
  }
  std::uint64_t bits = 0;
  for (std::size_t slot = 0; slot < kMostSlots; ++slot)
    bits |= overlapped[slot] * kStaysPerOverlap > stays[slot] ? std::uint64_t{1} << slot : 0;
  return bits;
}

}  // namespace

std::vector<Effort> EffortMeter::close(const Window& window) {
  const Duration period = view_.manifest().period;
  std::vector<Effort> efforts(starts_.size());
  for (const Ranks& role : view_.roles()) {
    const std::uint64_t overlapping = overlapping_in(view_, role);
    for (const Rank rank : role) {
      const Report& report = view_.report(rank);
      Reading end{report.clock, report.own_time, report.own_time, {}, report.calls, overlapping};
      if (report.gpu_time) {
        end.own = *report.gpu_time;
        end.other -= end.own;
      } else if (std::ranges::any_of(report.communicators, [](const auto& each) { return each.stays > 0; })) {
        end.own = report.clock;
        std::size_t place = 0;
        for (std::size_t slot = 0; slot < std::min(report.communicators.size(), kMostSlots); ++slot) {
          const CommunicatorReport& each = report.communicators[slot];
          end.stays = std::max(end.stays, each.stays);
          if ((overlapping >> slot & 1) == 0) {
            end.own -= each.stay;
          } else {
            end.overlapped[std::min(place++, end.overlapped.size() - 1)] += each.stay;
          }
        }
      }
      // A report from before the window's end would catch the rank at another point of its step than its peers.
      if (view_.silent_for(rank, window.end) >= period) end.clock = kNever;

      const Reading start = std::exchange(starts_[rank], end);
      if (!window.is_valid || start.clock == kNever || end.clock == kNever || end.clock <= start.clock ||
          end.calls <= start.calls || start.overlapping != overlapping)
        continue;
      const double length = to_seconds(end.clock - start.clock);
      const auto share = [&](Duration time) { return static_cast<float>(to_seconds(time) / length); };
      const auto rate = [&](std::uint64_t count) {
        return static_cast<float>(static_cast<double>(count) / length);
      };
      Effort& effort = efforts[rank] = {true, share(end.own - start.own),    share(end.other - start.other),
                                        {},   rate(end.calls - start.calls), rate(end.stays - start.stays)};
      for (std::size_t i = 0; i < end.overlapped.size(); ++i)
        effort.overlapped[i] = share(end.overlapped[i] - start.overlapped[i]);
    }
  }
  return efforts;
}

}  // namespace faultline::analyzer
