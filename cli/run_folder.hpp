#pragma once

#include "faultline/runner/run/run.hpp"
#include "out_folder.hpp"

namespace faultline::cli {

/// The --out folder of a run, of `attach`, or of a watched job. A simulation's files are replaced by the next run,
/// since its seed gives them again. All that a real job has left is moved to earlier-run/ first.
class RunFolder {
 public:
  struct Contents {
    bool is_simulated = false;
    bool has_rank_files = false;  ///< a user's ranks write their logs here, and their calls if it `records`
    bool records = false;
    bool needs_room = true;      ///< a job that is only watched goes on without
    bool is_within_out = false;  ///< one of many in a folder that is ours, so it needs no lock and no reserve
  };

  /// Throws InputError, before anything has been replaced.
  RunFolder(std::filesystem::path path, const Contents& contents);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder() { give_room_back(); }

  /// Null, after a warning, if the disk is full and the job does not need room.
  static std::unique_ptr<RunFolder> open(const std::filesystem::path& path, const Contents& contents);

  static void point_at(const std::filesystem::path& path, bool records, RunOptions& options);

  /// The result and the report, while the job goes on.
  void store_so_far(const RunResult& result, Writes& writes);
  void store(const RunResult& result, Writes& writes);

 private:
  void reserve_room();
  void give_room_back();

  std::filesystem::path path_;
  bool records_;
  bool reserves_room_;
  int room_ =
      -1;  ///< a file whose space recordings, logs and dumps cannot take, as it is given back for the result
};

}  // namespace faultline::cli
