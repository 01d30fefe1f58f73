#include "faultline/real/wire/loop.hpp"

#include <list>

#include <asio/connect.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/read.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>
#include <fcntl.h>

#include "faultline/core/error.hpp"

namespace faultline::real {
namespace {

using asio::ip::tcp;

Address address_of(const tcp::endpoint& endpoint) { return {endpoint.address().to_string(), endpoint.port()}; }

class AsioSocket final : public Socket, public std::enable_shared_from_this<AsioSocket> {
 public:
  explicit AsioSocket(tcp::socket socket) : socket_(std::move(socket)) {
    std::error_code ignored;
    std::ignore = socket_.set_option(tcp::no_delay(true), ignored);
    std::ignore = socket_.set_option(tcp::socket::keep_alive(true), ignored);
  }

  void read(std::span<std::byte> buffer, Done done) override {
    asio::async_read(socket_, asio::buffer(buffer.data(), buffer.size()), all_at_once, handler(std::move(done)));
  }

  void read_some(std::span<std::byte> buffer, Done done) override {
    socket_.async_read_some(asio::buffer(buffer.data(), buffer.size()), handler(std::move(done)));
  }

  void write(std::span<const std::byte> bytes, Done done) override {
    asio::async_write(socket_, asio::buffer(bytes.data(), bytes.size()), all_at_once, handler(std::move(done)));
  }

  void close() override {
    std::error_code ignored;
    std::ignore = socket_.close(ignored);
  }

  Address local_address() const override { return address_of(socket_.local_endpoint()); }

  std::string peer() const override {
    std::error_code gone;
    return socket_.remote_endpoint(gone).address().to_string();
  }

 private:
  /// Asio would otherwise make a system call for each 64 KiB.
  static std::size_t all_at_once(const std::error_code& error, std::size_t /*so_far*/) {
    return error ? 0 : 1 << 24;
  }

  std::function<void(std::error_code, std::size_t)> handler(Done done) {
    return [self = shared_from_this(), done = std::move(done)](std::error_code error, std::size_t bytes) {
      done(error ? 0 : bytes);
    };
  }

  tcp::socket socket_;
};

class AsioLoop final : public Loop {
 public:
  void at(Duration time, std::function<void()> action) override {
    auto timer = std::make_shared<asio::steady_timer>(context_, std::chrono::steady_clock::time_point(time));
    timer->async_wait([timer, action = std::move(action)](std::error_code) { action(); });
  }

  void run_until(const std::function<bool()>& done) override {
    while (!done()) context_.run_one();
  }

  void on_interrupt(std::function<void(int)> action) override {
    signals_.emplace(context_, SIGINT, SIGTERM);
    await_signal(std::move(action));
  }

  void also_hear(int signal) override { signals_.value().add(signal); }

  Address listen(const Address& address, Acceptor on_accept) override {
    try {
      tcp::acceptor& acceptor = acceptors_.emplace_back(context_, resolve(address));
      // A user's job is started from this process, and must not keep our port open.
      fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
      accept(acceptor, std::move(on_accept));
      return address_of(acceptor.local_endpoint());
    } catch (const std::system_error& error) {
      throw InputError("cannot listen on " + to_string(address) + ": " + error.code().message());
    }
  }

  std::shared_ptr<Socket> connect(const Address& address) override {
    tcp::socket socket(context_);
    std::error_code error;
    error = socket.connect(resolve(address), error);
    return error ? nullptr : std::make_shared<AsioSocket>(std::move(socket));
  }

  bool is_loopback(const Address& address) override { return resolve(address).address().is_loopback(); }

 private:
  void await_signal(std::function<void(int)> action) {
    signals_->async_wait([this, action = std::move(action)](std::error_code error, int number) {
      if (error) return;
      action(number);
      await_signal(action);
    });
  }

  tcp::endpoint resolve(const Address& address) {
    std::error_code error;
    const auto found = tcp::resolver(context_).resolve(address.host, std::to_string(address.port),
                                                       tcp::resolver::numeric_service, error);
    if (error || found.empty()) throw InputError("cannot resolve '" + address.host + "': " + error.message());
    for (const auto& entry : found) {
      if (entry.endpoint().address().is_v4()) return entry;
    }
    return *found.begin();
  }

  void accept(tcp::acceptor& acceptor, Acceptor on_accept) {
    acceptor.async_accept([this, &acceptor, on_accept = std::move(on_accept)](std::error_code error,
                                                                              tcp::socket socket) {
      if (!error) on_accept(std::make_shared<AsioSocket>(std::move(socket)));
      // With no file descriptor left, trying again at once would spin.
      at(machine_time() + (error ? 100ms : 0ms), [this, &acceptor, on_accept] { accept(acceptor, on_accept); });
    });
  }

  asio::io_context context_{1};
  asio::executor_work_guard<asio::io_context::executor_type> guard_{context_.get_executor()};
  std::list<tcp::acceptor> acceptors_;
  std::optional<asio::signal_set> signals_;
};

}  // namespace

std::unique_ptr<Loop> Loop::make() { return std::make_unique<AsioLoop>(); }

}  // namespace faultline::real
