#include "faultline/core/telemetry/recording.hpp"

#include <utility>

#include <fmt/core.h>
#include <zstd.h>

#include "faultline/core/error.hpp"

namespace faultline {
namespace {

// docs/telemetry.md describes this format.
constexpr const char* kManifestFile = "manifest.json";
constexpr const char* kReportsFile = "reports.bin";
constexpr std::string_view kMagic = "FLTEL001";
constexpr std::size_t kBlockSize = 1 << 18;
constexpr std::size_t kLargestBlock = 1 << 26;
constexpr std::size_t kLengthBytes = 4;
constexpr Bytes kLargestManifest{1 << 28};

enum Record : std::uint64_t { kEnd, kTick, kReport };

void put_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

std::uint64_t take_varint(std::string_view& in) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(in.front());
    in.remove_prefix(1);
    value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  throw InputError("a record is malformed");
}

// Zigzag coding keeps small negative differences short.
std::uint64_t zigzag(std::uint64_t difference) { return difference << 1 ^ (0 - (difference >> 63)); }
std::uint64_t unzigzag(std::uint64_t code) { return code >> 1 ^ (0 - (code & 1)); }

std::string compress(std::string_view plain) {
  const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const std::size_t size = ZSTD_compress2(context.get(), packed.data(), packed.size(), plain.data(), plain.size());
  ensure(ZSTD_isError(size) == 0, "compression into a buffer of the stated bound succeeds");
  packed.resize(size);
  return packed;
}

std::string read_block(File& file) {
  const auto read_exactly = [&](std::size_t count) {
    std::string bytes = file.read(count);
    if (bytes.size() < count) throw InputError("the file is cut short");
    return bytes;
  };
  const auto require = [](bool holds) {
    if (!holds) throw InputError("a block is damaged");
  };
  std::size_t length = 0;
  for (const char byte : read_exactly(kLengthBytes)) length = length << 8 | static_cast<unsigned char>(byte);
  require(length <= kLargestBlock);
  const std::string packed = read_exactly(length);
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  require(size <= kLargestBlock);
  std::string plain(size, '\0');
  require(ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()) == size);
  return plain;
}

/// A live job may come to write a file of that name too.
void store_manifest(const std::filesystem::path& folder, const Manifest& manifest) {
  const std::filesystem::path path = folder / kManifestFile;
  std::error_code missing;
  if (std::filesystem::is_regular_file(path, missing) &&
      read_file(path, kLargestManifest).find("faultline-telemetry") == std::string::npos)
    throw InputError(
        fmt::format("cannot write {}: faultline did not write the file that is there", path.string()));
  replace_file(path, manifest_to_json(manifest));
}

File start_recording(const std::filesystem::path& folder, const Manifest& manifest) {
  prepare_folder(folder);
  File file(folder / kReportsFile, File::Mode::kWrite);
  file.write(kMagic);
  store_manifest(folder, manifest);
  return file;
}

class Player {
 public:
  Player(const Manifest& manifest, TelemetrySink& sink)
      : manifest_(manifest), sink_(sink), previous_(manifest.ranks.size()) {}

  Duration now() const { return now_; }
  std::uint64_t reports() const { return reports_; }

  /// After an error: it was the sink's, and is no damage to the recording.
  bool is_in_sink() const { return is_in_sink_; }

  /// False after the recording's last record.
  bool play(std::string_view block) {
    while (!block.empty()) {
      const std::uint64_t kind = take_varint(block);
      if (kind == kEnd) return false;
      const std::uint64_t elapsed = take_varint(block);
      if (kind > kReport || elapsed >= static_cast<std::uint64_t>((kNever - now_).count())) malformed();
      now_ += Duration{elapsed};
      if (kind == kTick) {
        is_in_sink_ = true;
        sink_.tick(now_);
      } else {
        play_report(block);
      }
      is_in_sink_ = false;
    }
    return true;
  }

 private:
  [[noreturn]] static void malformed() { throw InputError("a record is malformed"); }

  void play_report(std::string_view& block) {
    const std::uint64_t rank = take_varint(block);
    const std::uint64_t size = take_varint(block);
    if (rank >= previous_.size() || size > block.size()) malformed();
    Words& words = previous_[rank];
    words.resize(size);
    for (std::uint64_t& word : words) word += unzigzag(take_varint(block));
    decode(words, manifest_, report_);
    is_in_sink_ = true;
    sink_.receive(report_, now_);
    ++reports_;
  }

  const Manifest& manifest_;
  TelemetrySink& sink_;
  std::vector<Words> previous_;
  Report report_;
  Duration now_{};
  std::uint64_t reports_ = 0;
  bool is_in_sink_ = false;
};

}  // namespace

Recorder::Recorder(const std::filesystem::path& folder, const Manifest& manifest)
    : folder_(folder), file_(start_recording(folder, manifest)), previous_(manifest.ranks.size()) {}

void Recorder::replace_manifest(const Manifest& manifest) const { store_manifest(folder_, manifest); }

void Recorder::receive(const Report& report, Duration now) {
  encode(report, words_);
  Words& previous = previous_[report.rank];
  previous.resize(words_.size());
  put_varint(block_, kReport);
  put_varint(block_, (now - std::exchange(last_time_, now)).count());
  put_varint(block_, report.rank);
  put_varint(block_, words_.size());
  for (std::size_t i = 0; i < words_.size(); ++i) put_varint(block_, zigzag(words_[i] - previous[i]));
  previous.swap(words_);
  if (block_.size() >= kBlockSize) write_block();
}

void Recorder::tick(Duration now) {
  put_varint(block_, kTick);
  put_varint(block_, (now - std::exchange(last_time_, now)).count());
  write_block();
}

void Recorder::finish() {
  put_varint(block_, kEnd);
  write_block();
}

void Recorder::write_block() {
  const std::string packed = compress(block_);
  std::string length;
  for (std::size_t i = kLengthBytes; i-- > 0;) length += static_cast<char>(packed.size() >> (8 * i));
  file_.write(length + packed);
  block_.clear();
}

bool Recording::exists_in(const std::filesystem::path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / kManifestFile, ignored);
}

Recording::Recording(std::filesystem::path folder) : folder_(std::move(folder)) {
  const std::string text = read_file(folder_ / kManifestFile, kLargestManifest);
  try {
    manifest_ = manifest_from_json(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", (folder_ / kManifestFile).string(), error.what()));
  }
}

Recording::Extent Recording::replay(TelemetrySink& sink, const std::function<void(double)>& on_progress) const {
  const std::filesystem::path path = folder_ / kReportsFile;
  File file(path, File::Mode::kRead);
  if (!kMagic.starts_with(file.read(kMagic.size()))) {
    throw InputError(
        fmt::format("{} does not hold recorded reports of a version that this release reads", path.string()));
  }
  Player player(manifest_, sink);
  try {
    while (player.play(read_block(file))) {
      if (on_progress) on_progress(file.fraction_read());
    }
  } catch (const InputError& error) {
    if (player.is_in_sink()) throw;
    return {player.now(), fmt::format("{}: {}", path.string(), error.what()), player.reports()};
  }
  return {player.now(), {}, player.reports()};
}

}  // namespace faultline
