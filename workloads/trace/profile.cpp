// Streams through a Chrome trace and keeps a few numbers of each event that matters, so that a gigabyte of JSON
// takes some megabytes.
#include "faultline/workloads/trace/profile.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <zlib.h>

#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"

namespace faultline::trace {
namespace {

constexpr std::size_t kDeepestNesting = 64;
constexpr double kMostTracedRanks = 1 << 20;

class Stream {
 public:
  using Ch = char;
  explicit Stream(const std::function<std::size_t(std::span<char>)>& read) : read_(read), buffer_(1 << 18) {
    fill();
  }

  // RapidJSON calls these.
  // NOLINTBEGIN(readability-identifier-naming)
  char Peek() const { return *next_; }
  char Take() {
    const char taken = *next_;
    if (++next_ == end_) fill();
    return taken;
  }
  std::size_t Tell() const { return before_ + (next_ - buffer_.data()); }
  static char* PutBegin() { return nullptr; }
  static void Put(char /*unused*/) {}
  static std::size_t PutEnd(char* /*unused*/) { return 0; }
  // NOLINTEND(readability-identifier-naming)

  bool has_ended() const { return has_ended_; }

 private:
  void fill() {
    before_ += size_;
    size_ = has_ended_ ? 0 : read_(buffer_);
    has_ended_ = size_ == 0;
    if (has_ended_) buffer_.front() = '\0';
    next_ = buffer_.data();
    end_ = next_ + std::max<std::size_t>(size_, 1);
  }

  const std::function<std::size_t(std::span<char>)>& read_;
  std::vector<char> buffer_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  std::size_t size_ = 0;
  std::size_t before_ = 0;
  bool has_ended_ = false;
};

class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  // RapidJSON calls these.
  // NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)
  bool StartObject() { return enter(); }
  bool StartArray() { return enter(); }
  bool EndArray(rapidjson::SizeType /*size*/) { return leave(); }
  bool EndObject(rapidjson::SizeType /*size*/) {
    if (is_in_events_ && depth_ == 3) end_event();
    if (keys_[1] == "distributedInfo" && depth_ == 4)
      profile.groups[std::exchange(group_name_, {})] = sorted_set(std::exchange(group_, {}));
    return leave();
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    keys_[depth_].assign(text, size);
    if (depth_ == 1) is_in_events_ = keys_[1] == "traceEvents";
    has_events = has_events || is_in_events_;
    return true;
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) { return on_text({text, size}); }
  bool Int(int value) { return on_number(value); }
  bool Uint(unsigned value) { return on_number(value); }
  bool Int64(std::int64_t value) { return on_number(static_cast<double>(value)); }
  bool Uint64(std::uint64_t value) { return on_number(static_cast<double>(value)); }
  bool Double(double value) { return on_number(value); }
  // NOLINTEND(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

  Profile profile;
  bool has_events = false;

 private:
  bool enter() {
    if (++depth_ == kDeepestNesting) return false;
    keys_[depth_].clear();
    return true;
  }

  bool leave() {
    // Sizes are those of an operator's first tensor.
    if (depth_ == 6 && keys_[4] == "Input Dims" && event_.elements_in < 0)
      event_.elements_in = std::exchange(product_, -1);
    --depth_;
    return true;
  }

  bool on_text(std::string_view text) {
    if (keys_[1] == "distributedInfo" && depth_ == 4 && keys_[4] == "pg_name") group_name_ = text;
    if (!is_in_events_ || depth_ < 3) return true;
    const std::string_view key = keys_[std::min<std::size_t>(depth_, 4)];
    if (depth_ == 3) {
      if (key == "name") event_.name = text.substr(0, 64);
      if (key == "cat") category_ = text;
      if (key == "ts" || key == "dur") on_number(std::strtod(std::string(text).c_str(), nullptr));
      return true;
    }
    if (key == "Collective name") event_.collective = text;
    if (key == "Process Group Name") event_.group = text;
    if (key == "Process Group Description") event_.label = text;
    if (key == "Process Group Ranks") event_.ranks = text;
    if (key == "dtype" || (key == "Input type" && event_.type.empty())) event_.type = text;
    return true;
  }

  bool on_number(double value) {
    if (!(std::abs(value) < 0x1p62)) return true;
    if (!is_in_events_) {
      if (keys_[1] == "distributedInfo" && value >= 0 && value <= kMostTracedRanks)
        on_job_number(static_cast<int>(value));
      return true;
    }
    if (depth_ < 3) return true;
    const std::string_view key = keys_[std::min<std::size_t>(depth_, 4)];
    if (depth_ == 3) {
      if (key == "ts") start_ = value;
      if (key == "dur") length_ = value;
    } else if (depth_ > 4) {
      if (key == "Input Dims" && event_.elements_in < 0) product_ = std::min(std::abs(product_ * value), 0x1p50);
    } else if (key == "correlation" || key == "Call") {
      event_.span.id = static_cast<std::int64_t>(value);
    } else {
      static constexpr std::array<std::pair<std::string_view, double Profile::Message::*>, 7> kNumbers{
          {{"In msg nelems", &Profile::Message::elements_in},
           {"Out msg nelems", &Profile::Message::elements_out},
           {"Group size", &Profile::Message::group_size},
           {"Global rank start", &Profile::Message::first_rank},
           {"Global rank stride", &Profile::Message::stride},
           {"Src Rank", &Profile::Message::peer},
           {"Dst Rank", &Profile::Message::peer}}};
      for (const auto& [name, field] : kNumbers) {
        if (key == name && value >= 0) event_.*field = value;
      }
    }
    return true;
  }

  void on_job_number(int value) {
    if (depth_ == 2 && keys_[2] == "rank") profile.rank = value;
    if (depth_ == 2 && keys_[2] == "world_size") profile.world_size = value;
    if (depth_ == 5 && keys_[4] == "ranks") group_.push_back(value);
  }

  void end_event() {
    if (length_ >= 0) {
      event_.span.start = start_ / 1e6;
      event_.span.end = event_.span.start + length_ / 1e6;
      file_event();
    }
    event_ = {};
    category_.clear();
    length_ = product_ = -1;
  }

  void file_event() {
    const std::string category = lower_case(category_);
    const std::string_view name = event_.name;
    Profile::Span span = event_.span;
    if (category == "call") {
      profile.is_recorded = true;
      profile.transfers.push_back(event_);
    } else if (category == "wait") {
      profile.waits.push_back(span);
    } else if ((category == "kernel" && (name.starts_with("nccl") || name.starts_with("rccl"))) ||
               (name.starts_with("gloo:") && !category.starts_with("gpu_"))) {
      profile.transfers.push_back(event_);
    } else if (category == "kernel" || category.ends_with("memcpy") || category.ends_with("memset")) {
      profile.kernels.push_back(span);
      profile.cpu_operators = {};
    } else if (category.ends_with("runtime") || category == "cuda_driver") {
      profile.launches.push_back(span);
    } else if (category.starts_with("gpu_")) {
      return;  // the host's annotations once more
    } else if (name.starts_with("ProfilerStep#")) {
      span.id = std::strtoll(std::string(name.substr(name.find('#') + 1)).c_str(), nullptr, 10);
      profile.steps.push_back(span);
    } else if (name.starts_with("Optimizer.step")) {
      profile.optimizer_steps.push_back(span);
    } else if (name.starts_with("nccl:") || (!event_.collective.empty() && event_.collective != "wait")) {
      profile.descriptions.push_back(event_);
    } else if (name.starts_with("aten::") && profile.kernels.empty()) {
      profile.cpu_operators.push_back(span);
    }
  }

  std::array<std::string, kDeepestNesting> keys_;  ///< by depth
  std::size_t depth_ = 0;
  bool is_in_events_ = false;
  Profile::Message event_;
  std::string category_;
  double start_ = 0;
  double length_ = -1;
  double product_ = -1;
  std::string group_name_;
  std::vector<Rank> group_;
};

using GzipFile = std::unique_ptr<gzFile_s, decltype(&gzclose)>;

}  // namespace

Profile parse_profile(const std::function<std::size_t(std::span<char>)>& read) {
  Stream stream(read);
  Handler handler;
  const rapidjson::ParseResult parsed = rapidjson::Reader().Parse<rapidjson::kParseNanAndInfFlag>(stream, handler);
  if (!parsed && stream.has_ended() && handler.has_events)
    throw InputError(fmt::format(
        "it is cut off after {} bytes; let the profiler finish writing it, or copy it again", parsed.Offset()));
  if (!parsed)
    throw InputError(
        fmt::format("it is not JSON at byte {}: {}", parsed.Offset(), rapidjson::GetParseError_En(parsed.Code())));
  if (!handler.has_events) throw InputError("it is JSON, but no profiler trace, as it has no traceEvents");
  return std::move(handler.profile);
}

Profile read_profile(const std::filesystem::path& path) try {
  const GzipFile file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw InputError("it cannot be opened");
  return parse_profile([&](std::span<char> buffer) -> std::size_t {
    return std::max(gzread(file.get(), buffer.data(), static_cast<unsigned>(buffer.size())), 0);
  });
} catch (const InputError& error) {
  throw InputError(fmt::format("cannot use {}: {}", path.string(), error.what()));
}

bool looks_like_profile(const std::filesystem::path& path) {
  const std::string name = lower_case(path.filename().string());
  if (!name.ends_with(".json") && !name.ends_with(".json.gz")) return false;
  const GzipFile file(gzopen(path.c_str(), "rb"), gzclose);
  std::string start(1 << 16, '\0');
  if (!file || gzread(file.get(), start.data(), static_cast<unsigned>(start.size())) <= 0) return false;
  return std::ranges::any_of(std::array{"\"traceEvents\"", "\"distributedInfo\"", "\"deviceProperties\""},
                             [&](const char* key) { return start.find(key) != std::string::npos; });
}

}  // namespace faultline::trace
