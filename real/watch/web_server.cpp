#include "faultline/real/watch/web_server.hpp"

#include <deque>
#include <sstream>

#include <boost/beast/core/detail/base64.hpp>
#include <boost/beast/http.hpp>

#include "faultline/core/error.hpp"
#include "faultline/real/watch/server.hpp"

namespace faultline::real {
namespace {

namespace http = boost::beast::http;

constexpr Duration kLongestVisit = 20s;

// Beyond these the oldest is closed, so that visitors leave the probes their files.
constexpr std::size_t kMostVisitors = 48;

std::string password_in(std::string_view authorization) {
  constexpr std::string_view kScheme = "Basic ";
  if (!authorization.starts_with(kScheme)) return "";
  authorization.remove_prefix(kScheme.size());
  std::string pair(authorization.size() + 2, '\0');
  pair.resize(boost::beast::detail::base64::decode(pair.data(), authorization.data(), authorization.size()).first);
  return pair.substr(pair.find(':') + 1);
}

struct Site {
  std::string token;
  std::function<std::optional<WebPage>(std::string_view)> page_at;
  std::deque<std::weak_ptr<Socket>> visitors;
};

class Visit : public std::enable_shared_from_this<Visit> {
 public:
  Visit(std::shared_ptr<Site> site, std::shared_ptr<Socket> socket)
      : site_(std::move(site)), socket_(std::move(socket)) {}

  void read() {
    socket_->read_some(std::as_writable_bytes(std::span(piece_)),
                       [self = shared_from_this()](std::size_t count) { self->take(count); });
  }

 private:
  void take(std::size_t count) {
    bytes_.append(piece_.data(), count);
    boost::system::error_code error;
    bytes_.erase(0, parser_.put(boost::asio::buffer(bytes_), error));
    if (count > 0 && !parser_.is_header_done() && (!error || error == http::error::need_more)) return read();
    if (!parser_.is_header_done()) return socket_->close();
    bytes_ = (std::ostringstream() << response_to(parser_.get())).str();
    socket_->write(std::as_bytes(std::span(bytes_)),
                   [self = shared_from_this()](std::size_t) { self->socket_->close(); });
  }

  http::response<http::string_body> response_to(const http::request<http::empty_body>& request) const {
    http::response<http::string_body> response(http::status::ok, request.version());
    const std::string target(request.target());
    if (!site_->token.empty() &&
        !same_secret(password_in(std::string(request[http::field::authorization])), site_->token)) {
      response.result(http::status::unauthorized);
      response.set(http::field::www_authenticate, R"(Basic realm="faultline")");
    } else if (std::optional<WebPage> page = site_->page_at(target.substr(0, target.find('?')))) {
      response.set(http::field::content_type,
                   page->is_html ? "text/html; charset=utf-8" : "text/plain; version=0.0.4; charset=utf-8");
      response.set(http::field::cache_control, "no-store");
      if (page->is_live) response.set("Refresh", "5");
      response.body() = std::move(page->content);
    } else {
      response.result(http::status::not_found);
      response.body() = "There is no such page. / lists the jobs, and /metrics has the metrics.\n";
    }
    response.keep_alive(false);
    response.prepare_payload();
    if (request.method() == http::verb::head) response.body().clear();
    return response;
  }

  std::shared_ptr<Site> site_;
  std::shared_ptr<Socket> socket_;
  http::request_parser<http::empty_body> parser_;
  std::array<char, 4096> piece_{};
  std::string bytes_;
};

void close_if_open(const std::weak_ptr<Socket>& visitor) {
  if (const std::shared_ptr<Socket> socket = visitor.lock()) socket->close();
}

}  // namespace

Address serve_pages(Loop& loop, const Address& address, const std::string& token,
                    std::function<std::optional<WebPage>(std::string_view)> page_at) {
  require_token_beyond_loopback(address, token);
  const auto site = std::make_shared<Site>(Site{token, std::move(page_at)});
  try {
    return loop.listen(address, [&loop, site](const std::shared_ptr<Socket>& socket) {
      std::erase_if(site->visitors, [](const auto& visitor) { return visitor.expired(); });
      if (site->visitors.size() >= kMostVisitors)
        close_if_open(site->visitors.front()), site->visitors.pop_front();
      loop.at(machine_time() + kLongestVisit,
              [visitor = site->visitors.emplace_back(socket)] { close_if_open(visitor); });
      std::make_shared<Visit>(site, socket)->read();
    });
  } catch (const InputError&) {
    throw InputError("cannot serve metrics on " + to_string(address) + "; choose another address with --metrics");
  }
}

}  // namespace faultline::real
