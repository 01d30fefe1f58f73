#include "faultline/real/wire/frame.hpp"

#include <bit>
#include <cstring>

#include "faultline/core/error.hpp"

namespace faultline::real {
namespace {

static_assert(std::endian::native == std::endian::little, "frames are little-endian");

struct Header {
  std::uint32_t kind;
  std::uint32_t words;
  std::uint32_t text;
};

}  // namespace

std::uint64_t Frame::word(std::size_t index) const {
  if (index >= words.size()) throw InputError("a frame is too short");
  return words[index];
}

int Frame::index(std::size_t index, int limit) const {
  if (word(index) >= static_cast<std::uint64_t>(limit)) throw InputError("a number in a frame is out of range");
  return static_cast<int>(word(index));
}

Duration Frame::time(std::size_t index) const {
  if (word(index) >= word_of(kNever)) throw InputError("a time in a frame is out of range");
  return Duration{word(index)};
}

std::string to_bytes(const Frame& frame) {
  const Header header{static_cast<std::uint32_t>(frame.kind), static_cast<std::uint32_t>(frame.words.size()),
                      static_cast<std::uint32_t>(frame.text.size())};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes.append(reinterpret_cast<const char*>(frame.words.data()), frame.words.size() * sizeof(std::uint64_t));
  return bytes + frame.text;
}

void check_hello(const Frame& frame, const std::string& token) {
  if (frame.kind != Frame::Kind::kHello) throw InputError("it did not begin with a hello");
  if (frame.word(0) != Frame::kProtocolVersion) throw InputError("it speaks another version of the protocol");
  if (!token.empty() && !same_secret(frame.text, token)) throw InputError("its token is wrong");
}

bool same_secret(std::string_view given, std::string_view secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t i = 0; i < secret.size(); ++i)
    difference |= static_cast<unsigned char>(secret[i] ^ (i < given.size() ? given[i] : 0));
  return difference == 0;
}

void FrameReader::feed(std::string_view bytes) {
  buffer_.erase(0, start_).append(bytes);
  start_ = 0;
}

std::optional<Frame> FrameReader::next() {
  const std::string_view rest = std::string_view(buffer_).substr(start_);
  Header header{};
  if (rest.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, rest.data(), sizeof header);
  const std::size_t word_bytes = header.words * sizeof(std::uint64_t);
  if (header.kind > static_cast<std::uint32_t>(Frame::Kind::kQuestion))
    throw InputError("a frame is of no known kind");
  if (word_bytes + header.text > Frame::kLargest) throw InputError("a frame is larger than 1 MiB");
  if (rest.size() < sizeof header + word_bytes + header.text) return std::nullopt;

  Frame frame{static_cast<Frame::Kind>(header.kind), Words(header.words),
              std::string(rest.substr(sizeof header + word_bytes, header.text))};
  if (word_bytes > 0) std::memcpy(frame.words.data(), rest.data() + sizeof header, word_bytes);
  start_ += sizeof header + word_bytes + header.text;
  return frame;
}

}  // namespace faultline::real
