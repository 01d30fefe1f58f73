// What the probe reads from the driver and from sysfs, on stand-ins for both.
#include "faultline/real/plugin/devices.hpp"

#include <fstream>

#include <gtest/gtest.h>

#include "faultline/real/plugin/stream_waits.hpp"
#include "real/fake_driver.hpp"
#include "scratch_folder.hpp"

namespace faultline::plugin {
namespace {

namespace fs = std::filesystem;

class Driver : public testing::Test {
 protected:
  Driver() { gpu = {}; }

  /// The host enqueues `compute` and then a wait, far ahead of the GPU.
  void enqueue(double compute, double wait) {
    gpu.queued_ms += compute;
    waits.begin(nullptr);
    gpu.queued_ms += wait;
    waits.end();
  }

  std::optional<Duration> waited_at(int milliseconds) {
    gpu.done_ms = milliseconds;
    waits.poll(milliseconds * 1ms);
    return waits.total();
  }

  void write(const std::string& file, const std::string& text) const {
    fs::create_directories((sys / file).parent_path());
    std::ofstream(sys / file) << text << '\n';
  }

  void plug_in(const std::string& link, const std::string& pci_path) const {
    fs::create_directories(sys / "devices" / pci_path);
    fs::create_directories((sys / link).parent_path());
    fs::create_directory_symlink(sys / "devices" / pci_path, sys / link);
  }

  static Report report_after(Devices& devices, Duration elapsed) {
    devices.sample(elapsed);
    Report report;
    devices.add_to(report);
    return report;
  }

  FakeGpu& gpu = *fake_gpu();
  StreamWaits waits{FAKE_DRIVER};
  ScratchFolder folder;
  fs::path sys = folder / "sys";
};

TEST_F(Driver, AWaitCountsWhenTheGpuIsInItAndNotWhenTheHostEnqueuesIt) {
  EXPECT_EQ(waited_at(0), std::nullopt);
  enqueue(100, 500);
  enqueue(100, 250);
  EXPECT_EQ(waited_at(50), 0ms);
  EXPECT_EQ(waited_at(100), 0ms);
  EXPECT_EQ(waited_at(400), 300ms);
  EXPECT_EQ(waited_at(650), 500ms);
  EXPECT_EQ(waited_at(2000), 750ms);
  enqueue(100, 0);
  EXPECT_EQ(gpu.events, 4) << "events are used again";
}

TEST_F(Driver, NestedWaitsCountOnce) {
  waits.begin(nullptr);
  enqueue(0, 250);
  enqueue(0, 250);
  waits.end();
  EXPECT_EQ(waited_at(1000), 500ms);
}

TEST_F(Driver, LeavesAGraphThatIsBeingCapturedAlone) {
  enqueue(0, 250);
  gpu.is_capturing = true;
  enqueue(0, 500);
  EXPECT_EQ(waited_at(1000), 250ms);
  EXPECT_EQ(gpu.events, 2);
}

TEST_F(Driver, ReadsIdleTimePcieAndTheNvlinksInUse) {
  Devices devices(bus_id_of_current_gpu(FAKE_DRIVER), FAKE_DRIVER, sys);
  const Report sound = report_after(devices, 1s);
  EXPECT_EQ(sound.idle_time, 0s);
  EXPECT_EQ(sound.port(Transport::kNvlink), PortState{});
  EXPECT_EQ(sound.port(Transport::kNic), std::nullopt);
  gpu = {.busy_percent = 25, .pcie_width = 4, .nvlinks = {1, 0, 1, 0}};
  const Report broken = report_after(devices, 2s);
  EXPECT_EQ(broken.idle_time, 1500ms);
  EXPECT_EQ(broken.pcie_percent, 25);
  EXPECT_EQ(broken.port(Transport::kNvlink), (PortState{false, 1}));
}

TEST_F(Driver, ReadsTheClockAndTheErrorsSinceItsStart) {
  Devices devices(bus_id_of_current_gpu(FAKE_DRIVER), FAKE_DRIVER, sys);
  EXPECT_EQ(report_after(devices, 1s).symptoms, Symptoms{});
  EXPECT_NE(report_after(devices, 1s).gpu_id, 0);
  gpu = {.clock_mhz = 1100, .clock_reasons = 0x20, .ecc_errors = 5, .xid = 48};
  devices.sample(1s);
  EXPECT_EQ(report_after(devices, 1s).symptoms, (Symptoms{55, 0x20, 2, 48}));
}

TEST_F(Driver, FollowsTheNearestPortThatWasActive) {
  plug_in("bus/pci/devices/0000:3b:00.0", "pci0/switch/gpu");
  for (const auto& [name, path, state] :
       {std::tuple("near", "pci0/switch/nic", "4: ACTIVE"), std::tuple("unused", "pci0/switch/other", "1: DOWN"),
        std::tuple("storage", "pci1/nic", "4: ACTIVE")}) {
    plug_in(std::string("class/infiniband/") + name + "/device", path);
    write(std::string("class/infiniband/") + name + "/ports/1/state", state);
  }
  write("class/infiniband/near/ports/1/counters/link_downed", "7");
  Devices devices("0000:3b:00.0", FAKE_DRIVER, sys);
  write("class/infiniband/storage/ports/1/state", "1: DOWN");
  EXPECT_EQ(report_after(devices, 1s).port(Transport::kNic), PortState{});
  write("class/infiniband/near/ports/1/state", "1: DOWN");
  write("class/infiniband/near/ports/1/counters/link_downed", "9");
  EXPECT_EQ(report_after(devices, 1s).port(Transport::kNic), (PortState{false, 2}));
}

TEST_F(Driver, KnowsTheModelOfTheHostsGpus) {
  EXPECT_EQ(gpu_model(sys), "");
  write("driver/nvidia/gpus/0000:3b:00.0/information", "Model: \t\t NVIDIA H200\nIRQ: \t\t 18");
  EXPECT_EQ(gpu_model(sys), "NVIDIA H200");
}

TEST_F(Driver, ReportsNothingWithoutOne) {
  StreamWaits untimed("no-such-library");
  untimed.begin(nullptr);
  untimed.end();
  untimed.poll(1s);
  EXPECT_EQ(untimed.total(), std::nullopt);
  EXPECT_EQ(bus_id_of_current_gpu("no-such-library"), "");
  Devices devices("0000:3b:00.0", "no-such-library", sys);
  EXPECT_EQ(report_after(devices, 1s), Report{});
}

}  // namespace
}  // namespace faultline::plugin
