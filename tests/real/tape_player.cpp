// `tape_player PLUGIN TAPE` makes the calls that a rank on a GPU made into the probe, as fast as it can.
// It then stays as that rank was left, until its input ends.
#include <fstream>
#include <iostream>
#include <map>
#include <set>

#include <dlfcn.h>
#include <unistd.h>

#include "faultline/real/plugin/faultline_plugin.h"
#include "faultline/real/plugin/faultline_program.h"
#include "faultline/real/plugin/nccl_abi.hpp"
#include "real/tape.hpp"

namespace faultline::tape {
namespace {

namespace abi = plugin::abi;

#define IN_PROBE(function) reinterpret_cast<decltype(&(function))>(dlsym(probe_, #function))

class Player {
 public:
  explicit Player(const char* path)
      : probe_(dlopen(path, RTLD_NOW)),
        profiler_(*static_cast<const abi::ProfilerV5*>(dlsym(probe_, "ncclProfiler_v5"))) {}

  void play(const Entry& entry) {
    const auto number = [&](int place) { return static_cast<int>(entry.numbers[place]); };
    const char* word = words_.insert(entry.words[0]).first->c_str();
    void*& handle = handles_[entry.id];
    if (int mask = 0; entry.kind == "init") {
      profiler_.init(&handle, entry.numbers[0], &mask, entry.words[0] == "-" ? "" : word, number(1), number(2),
                     number(3), nullptr);
    } else if (entry.kind == "start") {
      abi::DescriptorV5 event{static_cast<std::uint64_t>(entry.numbers[0]), handles_[entry.parent], 0,
                              details_of(entry)};
      profiler_.start_event(handles_[entry.context], &handle, &event);
    } else if (abi::StateArguments arguments{static_cast<std::size_t>(entry.numbers[1])}; entry.kind == "state") {
      profiler_.record_state(handle, number(0), &arguments);
    } else if (entry.kind == "stop") {
      profiler_.stop_event(handle);
    } else if (entry.kind == "finalize") {
      profiler_.finalize(handle);
    } else if (entry.kind == "join") {
      IN_PROBE(faultline_program_join)(number(0), number(1), 0, 0, 0);
    } else if (entry.kind == "issue") {
      const faultline_program_call call{static_cast<std::uint64_t>(entry.numbers[0]),
                                        0,
                                        0,
                                        number(1),
                                        number(2),
                                        number(3),
                                        number(4),
                                        number(5)};
      IN_PROBE(faultline_program_issue_on_nccl)(&call, word);
    } else if (entry.kind == "step") {
      IN_PROBE(faultline_program_end_step)(number(0));
    } else if (entry.kind == "phase") {
      IN_PROBE(faultline_mark_phase)(word);
    } else if (entry.kind == "exit") {
      IN_PROBE(faultline_program_exit)(number(0));
    }
  }

 private:
  static abi::EventDetails details_of(const Entry& entry) {
    const auto [type, first, second, steps, chunk_size, is_send] = entry.numbers;
    const char* function = entry.words[0].c_str();
    const char* datatype = entry.words[1].c_str();
    const auto count = static_cast<std::size_t>(first);
    const auto channel = static_cast<std::uint8_t>(first);
    if (type == abi::kCollective)
      return {
          .collective = {0, function, nullptr, nullptr, count, 0, datatype, static_cast<std::uint8_t>(second)}};
    if (type == abi::kPointToPoint)
      return {.point_to_point = {function, nullptr, datatype, count, static_cast<int>(second)}};
    if (type == abi::kKernelChannel) return {.kernel = {channel, static_cast<std::uint64_t>(second)}};
    return {.proxy_op = {getpid(), channel, static_cast<int>(second), static_cast<int>(steps),
                         static_cast<int>(chunk_size), static_cast<int>(is_send)}};
  }

  void* probe_;
  const abi::ProfilerV5& profiler_;
  std::map<std::int64_t, void*> handles_;
  std::set<std::string> words_;  ///< the probe tells labels by their addresses
};

}  // namespace
}  // namespace faultline::tape

int main(int /*count*/, char** arguments) {
  // It outlives main, as the probe reports once more at the exit.
  static auto* const kPlayer = new faultline::tape::Player(arguments[1]);
  std::ifstream tape(arguments[2]);
  for (faultline::tape::Entry entry; tape >> entry;) kPlayer->play(entry);
  std::cout << "played\n" << std::flush;
  std::cin.ignore();
}
