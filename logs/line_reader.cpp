#include "faultline/logs/line_reader.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <unistd.h>
#include <zlib.h>

#include "faultline/core/error.hpp"

namespace faultline::logs {
namespace {

constexpr std::size_t kLongestPiece = 64 << 10;
constexpr unsigned kBlock = 256 << 10;

/// A host that dies can leave a long run of zero bytes in a log, so only the start of a run counts.
bool is_text(std::string_view bytes) {
  std::size_t odd = 0;
  std::size_t counted = 0;
  char before = ' ';
  for (const char byte : bytes) {
    if (std::exchange(before, byte) == 0 && byte == 0) continue;
    ++counted;
    if (static_cast<unsigned char>(byte) < ' ' && (byte < '\a' || byte > '\r') && byte != '\x1b') ++odd;
  }
  return 25 * odd <= counted;
}

}  // namespace

void LineSplitter::add(std::string_view bytes) {
  for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    deliver(unfinished_.empty() ? bytes.substr(0, end) : unfinished_.append(bytes.substr(0, end)));
    unfinished_.clear();
    ++number_;
  }
  unfinished_ += bytes;
  if (unfinished_.size() < kLongestPiece) return;
  // After a comma, so that no value of a JSON report is cut in two.
  const std::size_t comma = unfinished_.rfind(',');
  const bool is_near_end = comma != std::string::npos && 2 * comma > unfinished_.size();
  const std::size_t cut = is_near_end ? comma + 1 : unfinished_.size();
  deliver(std::string_view(unfinished_).substr(0, cut));
  unfinished_.erase(0, cut);
}

void LineSplitter::deliver(std::string_view line) {
  if (line.find('\x1b') != std::string_view::npos) {
    plain_.clear();
    bool is_in_escape = false;
    for (const char byte : line) {
      if (!is_in_escape && byte != '\x1b') plain_ += byte;
      is_in_escape = byte == '\x1b' || (is_in_escape && (byte < '@' || byte == '['));
    }
    line = plain_;
  }
  // A progress bar ends its lines with a carriage return.
  while (!line.empty()) {
    const std::string_view piece = line.substr(0, line.find('\r'));
    visit_(piece, number_);
    line.remove_prefix(std::min(piece.size() + 1, line.size()));
  }
}

void read_text(const std::filesystem::path& path, const std::function<void(std::string_view)>& on_block) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw InputError("it cannot be opened: " + std::generic_category().message(errno));
  const auto block = std::make_unique_for_overwrite<std::array<char, kBlock>>();
  for (bool is_first = true;; is_first = false) {
    const int size = gzread(file.get(), block->data(), kBlock);
    if (size <= 0) break;
    const std::string_view bytes(block->data(), size);
    if (is_first && !is_text(bytes.substr(0, kLongestPiece)))
      throw InputError("it is no text in UTF-8, plain or gzipped, and no flight-recorder dump");
    on_block(bytes);
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) throw InputError("it cannot be read: " + std::generic_category().message(errno));
  if (status != Z_OK) throw InputError("its gzip data is damaged or cut short");
}

}  // namespace faultline::logs
