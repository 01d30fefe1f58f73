#pragma once

#include <functional>

#include "faultline/core/files.hpp"
#include "faultline/core/telemetry/codec.hpp"

namespace faultline {

/// Writes telemetry to a folder as it arrives. A file cut short by a crash stays readable up to the cut.
class Recorder final : public TelemetrySink {
 public:
  /// Replaces an earlier recording in that folder. Throws InputError, like every later write.
  Recorder(const std::filesystem::path& folder, const Manifest& manifest);

  void receive(const Report& report, Duration now) override;
  void tick(Duration now) override;
  void finish();

  /// For a manifest that has gained communicators. Earlier reports fit it too.
  void replace_manifest(const Manifest& manifest) const;

 private:
  void write_block();

  std::filesystem::path folder_;
  File file_;
  std::string block_;
  Duration last_time_{};
  Words words_;
  std::vector<Words> previous_;  ///< by rank
};

class Recording {
 public:
  struct Extent {
    Duration end{};
    std::string damage;  ///< why the replay ended early; empty for a whole recording
    std::uint64_t reports = 0;
  };

  static bool exists_in(const std::filesystem::path& folder);

  /// Throws InputError.
  explicit Recording(std::filesystem::path folder);

  const Manifest& manifest() const { return manifest_; }

  /// Makes the calls that the recorder received, as far as the file is sound.
  Extent replay(TelemetrySink& sink, const std::function<void(double fraction)>& on_progress = {}) const;

 private:
  std::filesystem::path folder_;
  Manifest manifest_;
};

}  // namespace faultline
