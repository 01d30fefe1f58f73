#include "faultline/real/plugin/sockets.hpp"

#include <filesystem>

#include <linux/tcp.h>
#include <netdb.h>
#include <sys/socket.h>

namespace faultline::plugin {
namespace {

constexpr std::size_t kMostConnections = 2048;

// One retransmission is a lost packet. Two in a row take over half a second of silence.
constexpr int kRetransmissionsWhenStuck = 2;

struct End {
  std::uint64_t hash = 0;
  int port = 0;
};

std::optional<End> end_of(int file, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (get_name(file, address, &size) != 0 || (storage.ss_family != AF_INET && storage.ss_family != AF_INET6) ||
      getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return std::nullopt;
  // One end may see an IPv4 address in its IPv6 form.
  std::string_view name = host.data();
  if (name.starts_with("::ffff:")) name.remove_prefix(7);
  End end{.port = static_cast<int>(std::strtol(port.data(), nullptr, 10))};
  end.hash = end.port;
  for (const char c : name) end.hash = hash_of(end.hash, c);
  return end;
}

std::optional<tcp_info> state_of(int file) {
  tcp_info state{};
  socklen_t size = sizeof state;
  if (getsockopt(file, IPPROTO_TCP, TCP_INFO, &state, &size) != 0) return std::nullopt;
  // Kernels before 5.4 do not tell the peer's window.
  if (size < offsetof(tcp_info, tcpi_snd_wnd) + sizeof state.tcpi_snd_wnd) state.tcpi_snd_wnd = ~0U;
  return state;
}

}  // namespace

void SocketSampler::scan() {
  std::map<std::uint64_t, Connection> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const auto file = static_cast<int>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    const std::optional<tcp_info> state = state_of(file);
    const std::optional<End> own = state ? end_of(file, getsockname) : std::nullopt;
    const std::optional<End> peer = own ? end_of(file, getpeername) : std::nullopt;
    if (!peer || own->port == ignored_port_ || peer->port == ignored_port_) continue;

    const std::uint64_t hash = hash_of(own->hash, peer->hash);
    const auto known = connections_.find(hash);
    if (known == connections_.end() && found.size() >= kMostConnections) continue;
    Connection connection = known != connections_.end() ? known->second : Connection{.number = next_number_++};
    LaneCounters& counters = connection.counters;
    connection.file = file;
    connection.hash_at_peer = hash_of(peer->hash, own->hash);
    connection.is_in_use = state->tcpi_bytes_acked > counters.bytes_sent || state->tcpi_unacked > 0;
    counters.bytes_sent = state->tcpi_bytes_acked;
    counters.sends_done = state->tcpi_delivered;
    const bool is_stuck = state->tcpi_retransmits >= kRetransmissionsWhenStuck && state->tcpi_snd_wnd > 0;
    counters.sends_posted = counters.sends_started = counters.sends_done + (is_stuck ? 1 : 0);
    found.emplace(hash, connection);
  }
  connections_ = std::move(found);
}

Duration SocketSampler::interval() const { return since_data_waited_ < 3s ? 25ms : 125ms; }

void SocketSampler::sample(Duration elapsed) {
  // A long pause of the sampling thread says nothing of the time that it missed.
  elapsed = std::min(elapsed, 2 * interval());
  since_data_waited_ += elapsed;
  for (auto& [hash, connection] : connections_) {
    const std::optional<tcp_info> state = connection.is_in_use ? state_of(connection.file) : std::nullopt;
    if (!state || (state->tcpi_notsent_bytes == 0 && state->tcpi_retransmits == 0)) continue;
    const bool peer_has_room = state->tcpi_snd_wnd > std::min(state->tcpi_notsent_bytes, state->tcpi_snd_mss);
    (peer_has_room ? connection.counters.wire : connection.counters.peer_wait) += elapsed;
    if (peer_has_room) since_data_waited_ = 0s;
  }
}

std::vector<Lane> SocketSampler::lanes() const {
  std::vector<Lane> lanes;
  lanes.reserve(connections_.size());
  for (const auto& [hash, connection] : connections_)
    lanes.push_back({connection.number, kNoRank, Transport::kNic, connection.counters});
  std::ranges::sort(lanes, {}, &Lane::channel);
  return lanes;
}

real::Frame SocketSampler::ends() const {
  real::Frame frame{real::Frame::Kind::kSockets};
  for (const auto& [hash, connection] : connections_)
    frame.words.insert(frame.words.end(),
                       {static_cast<std::uint64_t>(connection.number), hash, connection.hash_at_peer});
  return frame;
}

}  // namespace faultline::plugin
