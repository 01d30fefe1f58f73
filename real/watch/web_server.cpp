#include "faultline/real/watch/web_server.hpp"

#include <CivetServer.h>
#include <boost/beast/core/detail/base64.hpp>
#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/real/watch/server.hpp"

namespace faultline::real {
namespace {

std::string password_in(const char* authorization) {
  constexpr std::string_view kScheme = "Basic ";
  const std::string_view header = authorization != nullptr ? authorization : "";
  if (!header.starts_with(kScheme)) return "";
  std::string pair(header.size(), '\0');
  pair.resize(boost::beast::detail::base64::decode(pair.data(), authorization + kScheme.size(),
                                                   header.size() - kScheme.size())
                  .first);
  return pair.substr(pair.find(':') + 1);
}

void respond(mg_connection* connection, std::string_view status, std::string_view headers,
             const std::string& body) {
  const std::string whole = fmt::format("HTTP/1.1 {}\r\n{}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
                                        status, headers, body.size(), body);
  mg_write(connection, whole.data(), whole.size());
}

}  // namespace

class WebServer::Site final : public CivetHandler {
 public:
  Site(const Address& wanted, std::string token, Source metrics, Source page)
      : token_(std::move(token)),
        metrics_(std::move(metrics)),
        page_(std::move(page)),
        server_(std::vector<std::string>{"listening_ports", to_string(wanted), "num_threads", "4"}),
        address_{wanted.host, server_.getListeningPorts().at(0)} {
    server_.addHandler("**", this);
  }

  const Address& address() const { return address_; }

  bool handleGet(CivetServer* /*server*/, mg_connection* connection) override {
    const std::string_view path = mg_get_request_info(connection)->local_uri;
    if (!token_.empty() && !same_secret(password_in(mg_get_header(connection, "Authorization")), token_)) {
      respond(connection, "401 Unauthorized", R"(WWW-Authenticate: Basic realm="faultline")", "");
    } else if (path == "/metrics") {
      respond(connection, "200 OK", "Content-Type: text/plain; charset=utf-8", metrics_());
    } else if (path == "/") {
      respond(connection, "200 OK",
              "Content-Type: text/html; charset=utf-8\r\nCache-Control: no-store\r\nRefresh: 5", page_());
    } else {
      respond(connection, "404 Not Found", "Content-Type: text/plain", "There are / and /metrics.\n");
    }
    return true;
  }

 private:
  std::string token_;
  Source metrics_;
  Source page_;
  CivetServer server_;
  Address address_;
};

WebServer::WebServer(const Address& address, const std::string& token, Source metrics, Source page) {
  require_token_beyond_loopback(address, token);
  try {
    site_ = std::make_unique<Site>(address, token, std::move(metrics), std::move(page));
  } catch (const std::exception&) {
    throw InputError("cannot serve metrics on " + to_string(address) + "; choose another address with --metrics");
  }
}

WebServer::~WebServer() = default;

Address WebServer::address() const { return site_->address(); }

}  // namespace faultline::real
