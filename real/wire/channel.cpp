#include "faultline/real/wire/channel.hpp"

#include "faultline/core/error.hpp"

namespace faultline::real {

void FrameChannel::start(Receiver on_frame, Closer on_close) {
  on_frame_ = std::move(on_frame);
  on_close_ = std::move(on_close);
  read();
}

void FrameChannel::read() {
  socket_->read_some(std::as_writable_bytes(std::span(piece_)),
                     [self = shared_from_this()](std::size_t bytes) { self->take(bytes); });
}

void FrameChannel::take(std::size_t bytes) {
  std::string fault;
  try {
    reader_.feed({piece_.data(), bytes});
    while (const std::optional<Frame> frame = reader_.next()) on_frame_(*frame);
  } catch (const InputError& error) {
    fault = error.what();
  }
  if (bytes > 0 && fault.empty()) {
    read();
    return;
  }
  if (!fault.empty() && tells_faults_) send({Frame::Kind::kFailure, {}, fault});
  close();
  on_close_(fault);
}

void FrameChannel::send(const Frame& frame) {
  queued_ += to_bytes(frame);
  if (sending_.empty()) flush();
}

void FrameChannel::flush() {
  sending_.swap(queued_);
  socket_->write(std::as_bytes(std::span(sending_)), [self = shared_from_this()](std::size_t) {
    self->sending_.clear();
    if (!self->queued_.empty()) self->flush();
  });
}

}  // namespace faultline::real
