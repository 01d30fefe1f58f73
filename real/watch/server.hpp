#pragma once

#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"
#include "faultline/real/wire/loop.hpp"

namespace faultline::real {

/// Hears what the server makes of the plugins that call it.
class JobListener {
 public:
  virtual ~JobListener() = default;

  virtual void on_listening(const Address& address) = 0;

  /// A job has met, or has new communicators. The manifest and the sink that is returned last until the next call.
  virtual TelemetrySink& on_job(const Manifest& manifest) = 0;

  virtual void on_connections(int open) = 0;
  virtual void on_refusal(const std::string& why) = 0;
};

/// Serves until SIGINT or SIGTERM. Throws InputError if it cannot listen, or may not: beyond loopback it needs a
/// token.
void serve(const Address& address, const std::string& token, JobListener& listener);

/// Throws InputError for an address beyond loopback without a token.
void require_token_beyond_loopback(const Address& address, const std::string& token);

}  // namespace faultline::real
