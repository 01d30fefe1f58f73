#pragma once

#include <functional>
#include <memory>

#include "faultline/real/wire/address.hpp"

namespace faultline::real {

/// Serves /metrics, and the live page at /. With a token, a request must give it as its basic-auth password.
class WebServer {
 public:
  /// Called on the server's own threads.
  using Source = std::function<std::string()>;

  /// Throws InputError.
  WebServer(const Address& address, const std::string& token, Source metrics, Source page);
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;
  ~WebServer();

  Address address() const;

 private:
  class Site;
  std::unique_ptr<Site> site_;
};

}  // namespace faultline::real
