#include "faultline/support/piped_program.hpp"

#include <array>
#include <thread>

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/core/interrupts.hpp"
#include "faultline/core/units.hpp"

namespace faultline {
namespace {

constexpr Duration kPatience = 60s;
constexpr Duration kPatienceAfterInterrupt = 300ms;
constexpr std::chrono::milliseconds kLongestPoll = 100ms;
constexpr Duration kTimeToAnswerEnd = 2s;
constexpr std::size_t kBatch = 64 << 10;
constexpr std::size_t kLongestAnswer = 16 << 20;

}  // namespace

PipedProgram::PipedProgram(std::string name, std::vector<std::string> command, const std::string& folder)
    : name_(std::move(name)) {
  // Unlike a pipe, a socket can be written to without a SIGPIPE.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw BackendError("cannot make a socket");
  socket_ = ends[0];
  try {
    processes_.emplace(std::vector<ProgramLaunch>{
        {.command = std::move(command), .folder = folder, .output = ends[1], .input = ends[1]}});
  } catch (const InputError& error) {
    for (const int end : ends) close(end);
    fail(error.what());
  }
  close(ends[1]);
}

PipedProgram::~PipedProgram() {
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  for (Duration waited{}; !is_stalled_ && waited < kTimeToAnswerEnd && !processes_->exit_statuses().front();
       waited += 5ms)
    std::this_thread::sleep_for(5ms);
}

void PipedProgram::write(std::string_view text) {
  unsent_ += text;
  while (unsent_.size() > kBatch) exchange();
}

std::string PipedProgram::ask(std::string_view question) {
  while (!unsent_.empty()) exchange();
  std::array<char, 1> early{};
  const bool spoke_unasked = !unread_.empty() || recv(socket_, early.data(), 1, MSG_PEEK | MSG_DONTWAIT) > 0;
  if (spoke_unasked) fail("printed a line that no tick asked for; print all else to standard error");
  unsent_ = question;
  while (!unsent_.empty() || unread_.find('\n') == std::string::npos) exchange();
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

short PipedProgram::wait_for_socket() {
  pollfd state{socket_, static_cast<short>(POLLIN | (unsent_.empty() ? 0 : POLLOUT)), 0};
  for (Duration waited{}; waited < (is_interrupted_ ? kPatienceAfterInterrupt : kPatience);
       waited += kLongestPoll) {
    const int ready = poll(&state, 1, kLongestPoll.count());
    if (ready > 0) return state.revents;
    // A real backend has its own handler, which shows here only as a poll that was cut short.
    is_interrupted_ = is_interrupted_ || ready < 0 || Interrupts::have_come();
  }
  is_stalled_ = true;
  if (is_interrupted_) throw Interrupted(name_ + " was interrupted");
  fail("has not responded for 60 s; it must print a line for each tick, and flush it");
}

/// Reads while it writes, since a program that has filled its output would read no more.
void PipedProgram::exchange() {
  const short events = wait_for_socket();
  const bool can_read = (events & POLLOUT) == 0 || (events & POLLIN) != 0;
  std::array<char, 4096> bytes{};
  const ssize_t count = can_read ? recv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT)
                                 : send(socket_, unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) fail("ended before its input did");
  if (can_read) {
    unread_.append(bytes.data(), count);
  } else {
    unsent_.erase(0, count);
  }
  if (unread_.size() > kLongestAnswer) fail("printed more than 16 MiB for one tick");
}

void PipedProgram::fail(std::string_view what) const { throw InputError(fmt::format("{} {}", name_, what)); }

}  // namespace faultline
