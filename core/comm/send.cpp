#include "faultline/core/comm/algorithms.hpp"

namespace faultline {
namespace {

class Send final : public Schedule {
 public:
  Send(int channels, std::uint64_t elements) : Schedule(2, channels, 1, 2 * elements), input_{0, elements} {
    for (int channel = 0; channel < channels; ++channel) {
      connect({.from = 0, .to = 1, .channel = channel, .elements = input_.part(channel, channels).count});
    }
  }

  Message message(const Connection& connection, int /*index*/) const override {
    const Slice share = input_.part(connection.channel, channels());
    return {.source = share, .destination = input_.count + share.offset};
  }

 private:
  Slice input_;
};

}  // namespace

std::unique_ptr<Schedule> send_schedule(int channels, const Signature& signature) {
  return std::make_unique<Send>(channels, signature.elements());
}

}  // namespace faultline
