#pragma once

#include <functional>
#include <memory>
#include <span>

#include "faultline/core/machine_time.hpp"
#include "faultline/real/wire/address.hpp"

namespace faultline::real {

/// A TCP connection. One read and one write can be under way; their buffers must last until they end.
class Socket {
 public:
  /// Hears how many bytes went, or 0 if the connection has ended.
  using Done = std::function<void(std::size_t)>;

  virtual ~Socket() = default;
  virtual void read(std::span<std::byte> buffer, Done done) = 0;
  virtual void read_some(std::span<std::byte> buffer, Done done) = 0;
  virtual void write(std::span<const std::byte> bytes, Done done) = 0;
  virtual void close() = 0;
  virtual Address local_address() const = 0;
  virtual std::string peer() const = 0;  ///< its host
};

/// One thread's timers and sockets. It hides Asio, which is slow to compile.
class Loop {
 public:
  using Acceptor = std::function<void(std::shared_ptr<Socket>)>;

  static std::unique_ptr<Loop> make();
  virtual ~Loop() = default;

  virtual void at(Duration machine_time, std::function<void()> action) = 0;
  virtual void run_until(const std::function<bool()>& done) = 0;

  /// For SIGINT and SIGTERM.
  virtual void on_interrupt(std::function<void(int signal)> action) = 0;

  /// These signals go to the same action.
  virtual void also_hear(int signal) = 0;

  /// Returns the address that it got. Throws InputError.
  virtual Address listen(const Address& address, Acceptor on_accept) = 0;

  /// Blocks. Null if nobody listens there.
  virtual std::shared_ptr<Socket> connect(const Address& address) = 0;

  /// Throws InputError for a name that does not resolve.
  virtual bool is_loopback(const Address& address) = 0;
};

}  // namespace faultline::real
