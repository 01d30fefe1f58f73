#pragma once

#include "faultline/real/wire/frame.hpp"
#include "faultline/real/wire/loop.hpp"

namespace faultline::real {

/// Frames over a socket. It lives until its connection ends.
class FrameChannel : public std::enable_shared_from_this<FrameChannel> {
 public:
  /// An InputError from this ends the connection, and nothing else.
  using Receiver = std::function<void(const Frame&)>;
  /// `fault` is empty if the other side just closed.
  using Closer = std::function<void(const std::string& fault)>;

  /// With `tells_faults`, the other side hears why its connection is ended.
  explicit FrameChannel(std::shared_ptr<Socket> socket, bool tells_faults = false)
      : socket_(std::move(socket)), tells_faults_(tells_faults) {}

  void start(Receiver on_frame, Closer on_close);
  void send(const Frame& frame);
  bool is_flushed() const { return sending_.empty(); }
  void close() { socket_->close(); }

 private:
  void read();
  void take(std::size_t bytes);
  void flush();

  std::shared_ptr<Socket> socket_;
  bool tells_faults_;
  Receiver on_frame_;
  Closer on_close_;
  FrameReader reader_;
  std::array<char, 1 << 12> piece_{};
  std::string queued_;
  std::string sending_;
};

}  // namespace faultline::real
