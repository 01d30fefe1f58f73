#pragma once

#include <algorithm>
#include <utility>

#include "faultline/core/job/noise.hpp"

namespace faultline {

/// One rank's draws of noise, as it goes through its program.
struct Pacing {
  Noise::Crew alone{{0}, {0}};  ///< the rank and its replica
  std::uint64_t step = 0;
  Duration next_gc{};
  std::uint64_t gc_pauses = 0;
  int paced_pass = -1;
  double pace = 1;
  double expert_load = 0;  ///< in this pass; 0 until it is drawn

  void begin_next_step() {
    ++step;
    paced_pass = -1;
  }

  /// On a GPU at full speed.
  Duration time_of(const Noise& noise, const Compute& compute) {
    if (paced_pass != compute.pass || (compute.experts > 0 && expert_load == 0)) draw(noise, compute);
    return std::max(scaled(compute.time, compute.experts > 0 ? pace * expert_load : pace), Duration{1});
  }

  void draw(const Noise& noise, const Compute& compute) {
    if (paced_pass < 0) noise.begin_step(alone, step);
    if (std::exchange(paced_pass, compute.pass) != compute.pass) {
      noise.draw_paces(alone, compute, &pace);
      expert_load = 0;
    }
    if (compute.experts > 0)
      expert_load = noise.expert_load(alone.ranks[0], step, {compute.experts, compute.micro_batch});
  }

  /// A garbage collection holds up the host, which shows when it next has to launch a kernel.
  bool is_gc_due(Duration now) const { return now >= next_gc; }
  Duration take_gc_pause(const Noise& noise, Duration now) {
    next_gc = now + noise.gc_pause() + noise.time_to_gc_pause(alone.ranks[0], ++gc_pauses);
    return noise.gc_pause();
  }
};

}  // namespace faultline
