#pragma once

#include <span>
#include <vector>

#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline {

/// A report as a flat list of numbers. A field keeps its place from one report of a rank to the next, so that
/// differences between lists are small.
using Words = std::vector<std::uint64_t>;

void encode(const Report& report, Words& words);

/// Throws InputError unless the words are a whole report that fits the manifest.
void decode(std::span<const std::uint64_t> words, const Manifest& manifest, Report& report);

// The two halves of that, for a report whose ids have yet to be translated.
void decode_unchecked(std::span<const std::uint64_t> words, Report& report);
void validate(const Report& report, const Manifest& manifest);

std::string manifest_to_json(const Manifest& manifest);

/// Throws InputError for anything but a consistent manifest of a known version.
Manifest manifest_from_json(const std::string& text);

}  // namespace faultline
