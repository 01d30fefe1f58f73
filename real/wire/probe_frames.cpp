#include "faultline/real/wire/probe_frames.hpp"

#include "faultline/core/error.hpp"

namespace faultline::real {
namespace {

constexpr std::size_t kFixedWords = 5;
constexpr std::size_t kFirstWordOfJob = 8;

}  // namespace

Words Membership::pack(std::span<const Rank> members) {
  const int stride = members.size() > 1 ? members[1] - members[0] : 1;
  if (stride > 0 &&
      std::ranges::adjacent_find(members, [&](Rank a, Rank b) { return b - a != stride; }) == members.end())
    return {static_cast<std::uint64_t>(stride), static_cast<std::uint64_t>(members.front())};
  Words words{0};
  words.insert(words.end(), members.begin(), members.end());
  return words;
}

std::vector<Rank> Membership::unpack() const {
  std::vector<Rank> members(ranks.empty() ? 0 : size);
  for (std::size_t i = 0; i < members.size(); ++i)
    members[i] = static_cast<Rank>(ranks[0] == 0 ? ranks[1 + i] : ranks[1] + i * ranks[0]);
  return members;
}

void JobName::add_to(Frame& identity) const {
  identity.words.resize(kFirstWordOfJob);
  identity.words.insert(identity.words.end(), {launch, ends_on_hang ? 1U : 0U});
  identity.text += '\n' + slurm_job + '\n' + name;
}

JobName JobName::from_frame(const Frame& identity) {
  JobName job;
  if (identity.words.size() > kFirstWordOfJob) {
    const std::size_t id_at = identity.text.find('\n') + 1;
    const std::size_t name_at = identity.text.find('\n', id_at) + 1;
    if (name_at == 0) throw InputError("its job's name is malformed");
    job = {identity.text.substr(name_at), identity.text.substr(id_at, name_at - id_at - 1),
           identity.word(kFirstWordOfJob), identity.word(kFirstWordOfJob + 1) != 0};
  }
  if (job.name.empty()) job.name = "unnamed-" + std::to_string(identity.word(1));
  return job;
}

Frame Membership::to_frame(int own_id) const {
  Words words{static_cast<std::uint64_t>(own_id), hash, static_cast<std::uint64_t>(size),
              static_cast<std::uint64_t>(member), has_uneven_work ? 1U : 0U};
  words.insert(words.end(), ranks.begin(), ranks.end());
  return {Frame::Kind::kMembership, std::move(words), label};
}

Membership Membership::from_frame(const Frame& frame, int world_size) {
  const int size = frame.index(2, world_size + 1);
  Membership membership{frame.word(1), size, frame.index(3, size), frame.word(4) != 0, frame.text};
  if (frame.words.size() == kFixedWords) return membership;
  const std::int64_t stride = frame.index(kFixedWords, world_size + 1);
  for (int i = 0; i < (stride == 0 ? size : 1); ++i) {
    if (frame.index(kFixedWords + 1 + i, world_size) + stride * (size - 1) >= world_size)
      throw InputError("a communicator's ranks are out of range");
  }
  membership.ranks.assign(frame.words.begin() + kFixedWords, frame.words.end());
  return membership;
}

}  // namespace faultline::real
