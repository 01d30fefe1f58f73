#pragma once

// The settings that several kinds of fault have, or that backends must know.

#include "faultline/faults/fault.hpp"

namespace faultline {

inline constexpr auto kTransportNames = names_of(Transport{});
inline constexpr auto kMismatchNames = names_of(Mismatch{});
inline constexpr auto kStallPlaceNames = name_list("call", "checkpoint", "evaluation");

inline constexpr Setting kFactor{
    .name = "factor",
    .help = "How many times slower",
    .least = 1,
    .most = 1e6,
    .why_above_least = "a factor says how many times slower; use more than 1, such as 2 for half the speed"};
inline constexpr Setting kLink{.name = "link",
                               .unit = Setting::Unit::kChoice,
                               .help = "Which of the rank's two ports is hit",
                               .fallback = 0,
                               .choices = kTransportNames};
inline constexpr Setting kSilent{.name = "silent",
                                 .unit = Setting::Unit::kFlag,
                                 .help = "The port's state and counters show nothing",
                                 .fallback = 0};
inline constexpr Setting kWhatDiffers{
    .name = "what",
    .unit = Setting::Unit::kChoice,
    .help =
        "The call has another op, half the size or another dtype; it is skipped; an extra barrier comes first; "
        "two calls that can race change order; the rank waits to receive before it sends; or a send has another "
        "size",
    .fallback = 0,
    .choices = kMismatchNames};
inline constexpr Setting kStallsAt{
    .name = "place",
    .unit = Setting::Unit::kChoice,
    .help = "It stops before its next call; the other two mean the same as in `during`",
    .fallback = 0,
    .choices = kStallPlaceNames};

inline constexpr FaultKind::Strength kFactorAsStrength{
    "factor", [](const SettingValues& settings) { return settings.number(kFactor); }};

inline SettingValues slowed_by_factor(double factor, Duration /*step*/) { return {{kFactor.name, factor}}; }

inline Transport link_of(const SettingValues& settings) { return settings.choice<Transport>(kLink); }
inline Mismatch mismatch_of(const SettingValues& settings) { return settings.choice<Mismatch>(kWhatDiffers); }

inline void take_link_down(const SettingValues& settings, Condition& condition) {
  PortCondition& port = condition.port(link_of(settings));
  port.share = 0;
  port.shows_down = port.shows_down || !settings.flag(kSilent);
}

}  // namespace faultline
