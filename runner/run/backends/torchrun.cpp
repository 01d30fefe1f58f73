// The torch backend under PyTorch's own launcher, which ends all ranks when one fails, as it does on a cluster.
#include "faultline/real/torch/environment.hpp"
#include "faultline/runner/run/backends/backend.hpp"

namespace faultline {

BackendKind torch_backend();  // NOLINT(readability-redundant-declaration): only where a batch has both files

namespace {

class TorchrunBackend final : public Backend {
 public:
  TorchrunBackend(Scenario scenario, RunOptions options)
      : scenario_(std::move(scenario)), options_(std::move(options)) {
    if (scenario_.recovery)
      throw InputError("torchrun's ranks are not ours to start again; remove 'recovery', or use --backend torch");
    // For its refusals, which are those of ranks that we start on this machine.
    torch_backend().make(scenario_, options_);
    Command& command = scenario_.command.value();
    const std::vector<std::string> launcher{"env",
                                            "--chdir=" + (command.folder.empty() ? "." : command.folder),
                                            "python3",
                                            "-m",
                                            "torch.distributed.run",
                                            "--master-addr=127.0.0.1",
                                            "--master-port=" + std::to_string(port_.number()),
                                            "--nproc-per-node=" + std::to_string(scenario_.cluster.ranks()),
                                            "--no-python"};
    command.words.insert(command.words.begin(), launcher.begin(), launcher.end());
    options_.script.attachment = {.has_scenario = true, .keeps_standard_output = false};
  }

  RunOutcome run(Timeline& timeline, TelemetryFanout& fanout) override {
    return torch_backend().make(scenario_, options_)->run(timeline, fanout);
  }

 private:
  Scenario scenario_;
  RunOptions options_;
  real::ReservedPort port_;
};

}  // namespace

BackendKind torchrun_backend() {
  return {"torchrun", "your own PyTorch script, started and ended by torchrun",
          [](const Scenario& scenario, const RunOptions& options) -> std::unique_ptr<Backend> {
            return std::make_unique<TorchrunBackend>(scenario, options);
          }};
}

}  // namespace faultline
