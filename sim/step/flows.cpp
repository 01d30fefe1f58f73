// The only file that calls SimGrid, whose interface changes between releases.
#include "faultline/sim/step/flows.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <unordered_map>
#include <utility>

#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/version.h>

#include "faultline/core/error.hpp"

namespace faultline::sim {
namespace {

namespace s4u = simgrid::s4u;
namespace routing = simgrid::kernel::routing;

// SimGrid takes payloads as whole numbers, and the rest of a restarted flow is not a whole number of bytes.
constexpr double kUnitsPerByte = 1024;

/// Routes each comm over the links that its starter chose. A table of all routes would not fit in memory.
class ChosenRouteZone final : public routing::NetZoneImpl {
 public:
  explicit ChosenRouteZone(const std::string& name) : NetZoneImpl(name) {}

  std::vector<s4u::Link*>& next_route() { return next_route_; }

#if SIMGRID_VERSION_MAJOR >= 4
  s4u::Host* new_host(const std::string& name) { return add_host(name, {1.0})->seal(); }
  s4u::Link* new_link(const std::string& name) { return add_link(name, {1.0})->seal(); }
#else
  s4u::Host* new_host(const std::string& name) { return create_host(name, {1.0})->seal(); }
  s4u::Link* new_link(const std::string& name) { return create_link(name, {1.0})->seal(); }
#endif

  void get_local_route(const routing::NetPoint*, const routing::NetPoint*, routing::Route* into,
                       double*) override {
    for (const s4u::Link* link : next_route_) into->link_list_.push_back(link->get_impl());
  }

  void get_graph(const s_xbt_graph_t*, std::map<std::string, xbt_node_t, std::less<>>*,
                 std::map<std::string, xbt_edge_t, std::less<>>*) override {}

 private:
  std::vector<s4u::Link*> next_route_;
};

/// SimGrid's engine, which lives until the process ends and serves one run after another. It has no actors, so a
/// hung job is no deadlock to it.
class SimGridEngine {
 public:
  static SimGridEngine& instance() {
    static auto* const engine = new SimGridEngine;
    return *engine;
  }

  void claim(std::function<void(const s4u::Activity&)> on_finished) {
    ensure(!on_finished_, "one simulation at a time");
    on_finished_ = std::move(on_finished);
    links_in_use_ = 0;
  }

  void release() { on_finished_ = nullptr; }

  s4u::Link* take_link() {
    if (links_in_use_ == links_.size()) {
      links_.push_back(link_zone_->new_link("link" + std::to_string(links_.size())));
    }
    return links_[links_in_use_++];
  }

  std::vector<s4u::Link*>& next_route() { return zone_->next_route(); }

  s4u::CommPtr start(double units) const {
    return s4u::Comm::sendto_async(source_, destination_, static_cast<std::uint64_t>(std::max(units + 0.5, 1.0)));
  }

  /// Runs up to `date` or the next end of a comm, whichever is first.
  void step_towards(double date) const { engine_->run_until(date); }

 private:
  SimGridEngine() {
    // SimGrid takes over these signals to print the state of actors.
    struct sigaction interrupt {};
    struct sigaction segmentation_fault {};
    sigaction(SIGINT, nullptr, &interrupt);
    sigaction(SIGSEGV, nullptr, &segmentation_fault);

    // The defaults model TCP: stretched latency, lost bandwidth, a window, and acknowledgements as cross-traffic.
    std::vector<std::string> words{"faultline",
                                   "--log=root.thres:warning",
                                   "--cfg=network/model:CM02",
                                   "--cfg=network/latency-factor:1",
                                   "--cfg=network/bandwidth-factor:1",
                                   "--cfg=network/weight-S:0",
                                   "--cfg=network/TCP-gamma:0",
                                   "--cfg=network/crosstraffic:0",
                                   "--cfg=debug/clean-atexit:0"};
    std::vector<char*> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
    int argc = static_cast<int>(words.size());
    engine_ = new s4u::Engine(&argc, argv.data());
    sigaction(SIGINT, &interrupt, nullptr);
    sigaction(SIGSEGV, &segmentation_fault, nullptr);

    // Up to SimGrid 3 the first zone becomes the root. From 4 on the engine makes its own.
    s4u::NetZone* const root = engine_->get_netzone_root();
    zone_ = new ChosenRouteZone("cluster");
    if (root != nullptr) zone_->set_parent(root->get_impl());
    source_ = zone_->new_host("source");
    destination_ = zone_->new_host("destination");
    // Running seals the root zone and its children. Links are made when first needed, so they live outside it.
    link_zone_ = new ChosenRouteZone("links");
    link_zone_->set_network_model(zone_->get_network_model());
    engine_->seal_platform();

    // While an activity is vetoed, SimGrid returns after each event instead of running on.
    engine_->track_vetoed_activities(&vetoed_);
    never_started_ = s4u::Comm::sendto_init();
    const auto on_completion = [this](const s4u::Activity& activity) {
      if (activity.get_state() == s4u::Activity::State::FINISHED) on_finished_(activity);
    };
#if SIMGRID_VERSION >= 33400
    never_started_->start();
    s4u::Comm::on_completion_cb(on_completion);
#else
    never_started_->vetoable_start();
    s4u::Activity::on_completion_cb(on_completion);
#endif
  }

  s4u::Engine* engine_ = nullptr;
  ChosenRouteZone* zone_ = nullptr;
  ChosenRouteZone* link_zone_ = nullptr;
  s4u::Host* source_ = nullptr;
  s4u::Host* destination_ = nullptr;
  std::vector<s4u::Link*> links_;
  std::size_t links_in_use_ = 0;
  std::set<s4u::Activity*> vetoed_;
  s4u::CommPtr never_started_;
  std::function<void(const s4u::Activity&)> on_finished_;
};

}  // namespace

class Flows::Solver {
 public:
  Solver(const Network& network, TimerQueue& timers)
      : network_(network), timers_(timers), engine_(SimGridEngine::instance()), links_(network.links()) {
    engine_.claim([this](const s4u::Activity& comm) { finished_.push_back(id_of_.at(&comm)); });
  }

  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  ~Solver() {
    for (Flow& flow : flows_) withdraw(flow);
    engine_.step_towards(s4u::Engine::get_clock());
    engine_.release();
  }

  Id start(const Route& route, double bytes, std::optional<Bandwidth> limit, Timer& done) {
    if (free_.empty()) {
      free_.push_back(static_cast<Id>(flows_.size()));
      flows_.emplace_back();
    }
    const Id id = free_.back();
    free_.pop_back();
    Flow& flow = flows_[id];
    flow.route = route;
    flow.units = bytes * kUnitsPerByte;
    flow.limit = limit;
    flow.done = &done;
    submit(id);
    return id;
  }

  double remaining_bytes(Id id) const {
    const Flow& flow = flows_[id];
    if (flow.done == nullptr) return 0;
    return (flow.comm ? flow.comm->get_remaining() : flow.units) / kUnitsPerByte;
  }

  void refresh(LinkId link) {
    if (links_[link] != nullptr) size_link(link);
    // SimGrid caps a comm at its route's bandwidth when it starts, so a comm must start again to use a healed
    // link.
    for (Id id = 0; id < std::ssize(flows_); ++id) {
      Flow& flow = flows_[id];
      if (flow.done == nullptr || std::ranges::find(flow.route, link) == flow.route.end()) continue;
      withdraw(flow);
      submit(id);
    }
  }

  void advance_towards(Duration time) {
    free_.insert(free_.end(), ended_.begin(), ended_.end());
    ended_.clear();
    // SimGrid's clock runs only while it has comms, which keeps it small and so precise.
    if (id_of_.empty()) {
      timers_.advance_to(time);
      return;
    }
    const double start = s4u::Engine::get_clock();
    const double end = start + to_seconds(time - timers_.now());
    do {
      engine_.step_towards(end);
    } while (finished_.empty() && s4u::Engine::get_clock() < end - 1e-10);
    cancelled_.clear();

    const Duration reached = timers_.now() + from_seconds(s4u::Engine::get_clock() - start);
    timers_.advance_to(finished_.empty() ? time : std::min(time, reached));
    // SimGrid's order among comms that end together depends on rounding.
    std::ranges::sort(finished_);
    for (const Id id : finished_) {
      Flow& flow = flows_[id];
      id_of_.erase(flow.comm.get());
      flow.comm.reset();
      std::exchange(flow.done, nullptr)->set(timers_.now());
    }
    ended_.swap(finished_);
  }

 private:
  struct Flow {
    Route route;
    double units = 0;  ///< left when it was last submitted or withdrawn
    std::optional<Bandwidth> limit;
    Timer* done = nullptr;         ///< null while this entry is free
    s4u::CommPtr comm;             ///< null while a link is down
    s4u::Link* limiter = nullptr;  ///< SimGrid ignores the rate of a direct comm, so a private link imposes it
  };

  void size_link(LinkId link) {
    if (!network_.is_down(link))
      links_[link]->set_bandwidth(network_.capacity(link).bytes_per_second * kUnitsPerByte);
  }

  void submit(Id id) {
    Flow& flow = flows_[id];
    std::vector<s4u::Link*>& route = engine_.next_route();
    route.clear();
    for (const LinkId link : flow.route) {
      if (network_.is_down(link)) return;
      if (links_[link] == nullptr) {
        links_[link] = engine_.take_link();
        size_link(link);
      }
      route.push_back(links_[link]);
    }
    if (flow.limit) {
      if (flow.limiter == nullptr) flow.limiter = engine_.take_link();
      route.push_back(flow.limiter->set_bandwidth(flow.limit->bytes_per_second * kUnitsPerByte));
    }
    flow.comm = engine_.start(flow.units);
    id_of_.emplace(flow.comm.get(), id);
  }

  void withdraw(Flow& flow) {
    if (!flow.comm) return;
    flow.units = flow.comm->get_remaining();
    id_of_.erase(flow.comm.get());
    // A cancelled comm would keep its share of the links until after SimGrid's next event; a suspended one has
    // none.
    flow.comm->suspend()->cancel();
    // SimGrid looks at a cancelled comm once more when it next runs.
    cancelled_.push_back(std::exchange(flow.comm, nullptr));
  }

  const Network& network_;
  TimerQueue& timers_;
  SimGridEngine& engine_;
  std::vector<s4u::Link*> links_;  ///< by LinkId; null until a flow crosses it
  std::vector<Flow> flows_;
  std::vector<Id> free_;
  std::unordered_map<const s4u::Activity*, Id> id_of_;
  std::vector<Id> finished_;
  std::vector<Id> ended_;  ///< in this instant: their owners may not have heard yet, so the ids are not free
  std::vector<s4u::CommPtr> cancelled_;
};

Flows::Flows(const Network& network, TimerQueue& timers) : solver_(std::make_unique<Solver>(network, timers)) {}
Flows::~Flows() = default;

Flows::Id Flows::start(const Route& route, double bytes, std::optional<Bandwidth> limit, Timer& done) {
  return solver_->start(route, bytes, limit, done);
}

double Flows::remaining_bytes(Id id) const { return solver_->remaining_bytes(id); }
void Flows::refresh(LinkId link) { solver_->refresh(link); }
void Flows::advance_towards(Duration time) { solver_->advance_towards(time); }

}  // namespace faultline::sim
