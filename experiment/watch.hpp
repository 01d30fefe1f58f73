#pragma once

#include <functional>

#include "faultline/experiment/scenario/scenario.hpp"
#include "faultline/real/wire/address.hpp"

namespace faultline {

struct WatchEvent {
  enum class Kind { kRaised, kRefined, kCleared };

  Kind kind;
  std::size_t id;  ///< the same for all events of one diagnosis
  const Diagnosis& diagnosis;
  const Manifest& manifest;
};
constexpr auto names_of(WatchEvent::Kind) { return name_list("raised", "refined", "cleared"); }

struct WatchOptions {
  real::Address address;
  real::Address metrics;
  std::string token;
  DetectorChoice detector;
  std::function<void(const WatchEvent&)> on_event;
  std::function<void(const std::string&)> on_notice;
};

/// Analyses the live job whose NCCL plugins call this address, until SIGINT or SIGTERM. Throws InputError.
void watch(const WatchOptions& options);

}  // namespace faultline
