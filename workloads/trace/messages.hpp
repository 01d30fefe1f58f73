#pragma once

#include "faultline/workloads/trace/rank_steps.hpp"

namespace faultline::trace {

/// Says what a profile's transfers are: which op, of what size, in which group.
class MessageReader {
 public:
  /// Both must outlive it, and the profile's descriptions must be in the order of time.
  MessageReader(const Profile& profile, GroupTable& table, std::set<std::string>& assumptions)
      : profile_(profile), table_(table), assumptions_(assumptions), groups_(profile.groups) {}

  /// None for a call in a group of one. Throws InputError if the profile does not say.
  std::optional<RankStep::TimedCall> call_of(Profile::Message transfer, double launched_at);

  /// One kernel runs a whole batch of sends and receives, which the host has described since its last launch.
  std::vector<Profile::Message> parts_of(const Profile::Message& transfer, double last_launch,
                                         double launch) const;

 private:
  void add_descriptions(Profile::Message& transfer, double launched_at) const;
  const Ranks& members_of(const Profile::Message& message);

  const Profile& profile_;
  GroupTable& table_;
  std::set<std::string>& assumptions_;
  std::map<std::string, Ranks> groups_;
};

}  // namespace faultline::trace
