#include "faultline/real/watch/web_server.hpp"

#include <thread>

#include <boost/beast/core/detail/base64.hpp>
#include <httplib.h>

#include "faultline/core/error.hpp"
#include "faultline/real/watch/server.hpp"

namespace faultline::real {
namespace {

std::string password_in(std::string_view authorization) {
  constexpr std::string_view kScheme = "Basic ";
  if (!authorization.starts_with(kScheme)) return "";
  authorization.remove_prefix(kScheme.size());
  std::string pair(authorization.size() + 2, '\0');
  pair.resize(boost::beast::detail::base64::decode(pair.data(), authorization.data(), authorization.size()).first);
  return pair.substr(pair.find(':') + 1);
}

}  // namespace

class WebServer::Site {
 public:
  Site(const Address& wanted, std::string token, Source metrics, Source page)
      : token_(std::move(token)), metrics_(std::move(metrics)), page_(std::move(page)), address_(wanted) {
    server_.new_task_queue = [] { return new httplib::ThreadPool(4); };
    server_.set_keep_alive_max_count(1);
    // The library's own choice would let a second watcher share the port.
    server_.set_socket_options([](int socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    // Before routing, so that no request's body is ever read.
    server_.set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      respond(request, response);
      return httplib::Server::HandlerResponse::Handled;
    });
    if (wanted.port == 0) address_.port = server_.bind_to_any_port(wanted.host);
    if (wanted.port == 0 ? address_.port < 0 : !server_.bind_to_port(wanted.host, wanted.port)) {
      throw InputError("cannot serve metrics on " + to_string(wanted) + "; choose another address with --metrics");
    }
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    // A stop that came before the start would be lost.
    while (!server_.is_running()) std::this_thread::yield();
  }

  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site() { server_.stop(); }

  const Address& address() const { return address_; }

 private:
  void respond(const httplib::Request& request, httplib::Response& response) const {
    response.status = 200;
    if (!token_.empty() && !same_secret(password_in(request.get_header_value("Authorization")), token_)) {
      response.status = 401;
      response.set_header("WWW-Authenticate", R"(Basic realm="faultline")");
    } else if (request.path == "/metrics") {
      response.set_content(metrics_(), "text/plain; charset=utf-8");
    } else if (request.path == "/") {
      response.set_header("Cache-Control", "no-store");
      response.set_header("Refresh", "5");
      response.set_content(page_(), "text/html; charset=utf-8");
    } else {
      response.status = 404;
      response.set_content("There are / and /metrics.\n", "text/plain");
    }
  }

  std::string token_;
  Source metrics_;
  Source page_;
  Address address_;
  httplib::Server server_;
  std::jthread thread_;
};

WebServer::WebServer(const Address& address, const std::string& token, Source metrics, Source page) {
  require_token_beyond_loopback(address, token);
  site_ = std::make_unique<Site>(address, token, std::move(metrics), std::move(page));
}

WebServer::~WebServer() = default;

Address WebServer::address() const { return site_->address(); }

}  // namespace faultline::real
