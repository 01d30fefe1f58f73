#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace faultline::logs {

/// Cuts text into lines as it arrives. A line comes without its colours, and a very long one in pieces that all
/// have its number.
class LineSplitter {
 public:
  using Visit = std::function<void(std::string_view line, std::int64_t number)>;

  explicit LineSplitter(Visit visit) : visit_(std::move(visit)) {}

  void add(std::string_view bytes);
  void finish() { add("\n"); }

 private:
  void deliver(std::string_view line);

  Visit visit_;
  std::string unfinished_;
  std::string plain_;
  std::int64_t number_ = 1;
};

/// Hands over a file's bytes in blocks, unpacked if it is gzip. "-" is standard input. Throws InputError with the
/// reason, as in "it is no text"; the blocks before a damaged part have been handed over by then.
void read_text(const std::filesystem::path& path, const std::function<void(std::string_view)>& on_block);

}  // namespace faultline::logs
