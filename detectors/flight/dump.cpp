// Reads one flight-recorder dump, from a pickle or JSON, into a list of calls. PyTorch's versions and backends
// name and fill the fields differently, and this is the only place that knows how.
#include "faultline/detectors/flight/dump.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/random.hpp"

namespace faultline::flight {
namespace {

using Id = PlainData::Id;

constexpr std::size_t kLongestName = 200;

// Times and counters beyond this are nonsense, and their differences would overflow.
constexpr std::int64_t kLargestNumber = std::int64_t{1} << 62;

std::uint64_t hash_text(std::string_view text) { return std::hash<std::string_view>{}(text); }

/// The elements and types of an op's inputs, or of its outputs.
struct Tensors {
  std::uint64_t elements = 0;
  std::string_view type;
};

/// Members may differ in the rest: in their shares of an all-to-all, or where only the root has all parts.
std::uint64_t agreed_hash(std::string_view op, const Tensors& inputs, const Tensors& outputs) {
  const auto has = [&](std::string_view part) { return op.find(part) != std::string_view::npos; };
  if (has("barrier") || op == "gather" || op == "scatter" || op == "coalesced") return hash_text(op);
  const Tensors& whole = has("gather") && outputs.elements > 0 ? outputs : inputs;
  return hash_of(hash_text(op), hash_text(whole.type), has("all_to_all") || has("alltoall") ? 0 : whole.elements);
}

class DumpReader {
 public:
  explicit DumpReader(Scratch& scratch) : data_(scratch.data), lists_(scratch.lists) {}

  Dump read(Id root) {
    const Id entries = data_.at(root, "entries");
    const Id version = data_.at(root, "version");
    if (data_.kind(entries) != PlainData::Kind::kList &&
        (version == PlainData::kNone || data_.at(root, "pg_config") == PlainData::kNone))
      throw InputError("it is no flight-recorder dump");
    data_.for_each_entry(data_.at(root, "pg_config"), [&](Id name, Id config) { read_config(name, config); });
    data_.for_each_entry(data_.at(root, "pg_status"), [&](Id id, Id status) {
      dump_.status[data_.number(id)] = {count_in(data_.at(status, "last_enqueued_collective")),
                                        count_in(data_.at(status, "last_completed_collective"))};
    });
    data_.for_each_item(entries, [&](Id entry) { read_entry(entry); });
    const auto has_worked = [](const auto& status) { return status.second.enqueued > 0; };
    if (dump_.entries.empty() && std::ranges::any_of(dump_.status, has_worked)) dump_.is_whole = false;
    settle_states(dump_);
    dump_.entries.shrink_to_fit();
    return std::move(dump_);
  }

 private:
  struct Fields {
    Id group = 0;
    Id local_id = 0;
    Id name = 0;
    Id frames = 0;
    Id record = 0;
    Id exchange = 0;
    Id input_sizes = 0;
    Id input_types = 0;
    Id output_sizes = 0;
    Id output_types = 0;
  };

  std::int64_t count_in(Id value) const {
    return std::clamp<std::int64_t>(data_.number(value), 0, kLargestNumber);
  }
  std::string_view name_in(Id value) const { return data_.text(value).substr(0, kLongestName); }

  std::uint32_t group_named(std::string_view name) {
    const auto [entry, is_new] = groups_.try_emplace(name, static_cast<std::uint32_t>(groups_.size()));
    if (is_new) dump_.groups.push_back({std::string(name)});
    return entry->second;
  }

  void count_listed(std::size_t bytes) {
    text_read_ += bytes;
    if (text_read_ > std::size_t{1} << 28) throw InputError("its groups list too many ranks");
  }

  /// From a text, or from a list whose items are a rank or [start, stop, step].
  std::shared_ptr<const Ranks> members_in(Id listed) {
    std::vector<std::array<std::int64_t, 3>> ranges;
    data_.for_each_item(listed, [&](Id item) {
      auto& range = ranges.emplace_back(std::array<std::int64_t, 3>{count_in(item), count_in(item) + 1, 1});
      std::size_t count = 0;
      data_.for_each_item(item, [&](Id part) { range[count++ % range.size()] = count_in(part); });
    });
    std::string key(data_.text(listed));
    key.append(reinterpret_cast<const char*>(ranges.data()), std::span(ranges).size_bytes());
    count_listed(key.size());
    std::shared_ptr<const Ranks>& known = lists_[std::move(key)];
    if (known) return known;
    Ranks members = numbers_in(data_.text(listed), kMostRanks);
    bool is_too_high = std::ranges::count(members, kMostRanks) > 0;
    for (const auto& [start, stop, step] : ranges) {
      is_too_high = is_too_high || stop > kMostRanks;
      for (std::int64_t rank = start; rank < stop && !is_too_high; rank += std::max<std::int64_t>(step, 1)) {
        count_listed(sizeof "1048576, ");
        members.push_back(static_cast<Rank>(rank));
      }
    }
    if (is_too_high) throw InputError(fmt::format("it names a rank above {}", kMostRanks));
    return known = members.empty() ? nullptr : std::make_shared<const Ranks>(sorted_set(std::move(members)));
  }

  void read_config(Id name, Id config) {
    const std::shared_ptr<const Ranks> members = members_in(data_.at(config, "ranks"));
    if (members) dump_.least_world_size = std::max(dump_.least_world_size, members->back() + 1);
    // Gloo has one nameless entry, with the places within whichever group came last.
    if (data_.text(name).empty()) return;
    DumpGroup& group = dump_.groups[group_named(name_in(name))];
    group.description = name_in(data_.at(config, "desc"));
    group.members = members;
  }

  void read_entry(Id map) {
    Entry entry;
    Fields fields;
    data_.for_each_entry(map, [&](Id key, Id value) { read_field(data_.text(key), value, entry, fields); });
    if (data_.text(fields.name).empty()) throw InputError("an entry has no profiling_name");
    if (data_.number(fields.record, std::ssize(dump_.entries)) != std::ssize(dump_.entries))
      dump_.is_whole = false;

    std::array<std::string_view, 2> names{};
    std::size_t count = 0;
    data_.for_each_item(fields.group, [&](Id part) { names[std::min<std::size_t>(count++, 1)] = name_in(part); });
    entry.group = group_named(names[0]);
    DumpGroup& group = dump_.groups[entry.group];
    if (group.description.empty()) group.description = names[1];
    group.local_id = data_.number(fields.local_id, -1);
    entry.site = site_of(fields);
    entry.is_collective = entry.is_collective && !dump_.sites[entry.site].is_point_to_point();
    if (!entry.is_collective) entry.sequence = count_in(fields.exchange);
    dump_.entries.push_back(entry);
  }

  void read_field(std::string_view key, Id value, Entry& entry, Fields& fields) const {
    using Kept = std::pair<std::string_view, Id Fields::*>;
    static constexpr std::array kKept{
        Kept{"process_group", &Fields::group},        Kept{"pg_id", &Fields::local_id},
        Kept{"profiling_name", &Fields::name},        Kept{"frames", &Fields::frames},
        Kept{"record_id", &Fields::record},           Kept{"input_sizes", &Fields::input_sizes},
        Kept{"input_dtypes", &Fields::input_types},   Kept{"output_sizes", &Fields::output_sizes},
        Kept{"output_dtypes", &Fields::output_types}, Kept{"p2p_seq_id", &Fields::exchange}};
    for (const auto& [name, field] : kKept) {
      if (key == name) fields.*field = value;
    }
    if (key == "collective_seq_id" || key == "seq_id") entry.sequence = count_in(value);
    if (key == "time_created_ns") entry.created_ns = count_in(value);
    if (key == "is_p2p") entry.is_collective = data_.number(value) == 0;
    if (key == "retired") entry.is_retired = data_.number(value) != 0;
    if (key == "state" && data_.text(value) == "completed") entry.state = Entry::State::kDone;
    if (key == "state" && data_.text(value) == "started") entry.state = Entry::State::kStarted;
  }

  Tensors tensors_of(Id sizes, Id types) const {
    Tensors tensors;
    data_.for_each_item(sizes, [&](Id shape) {
      std::uint64_t elements = 1;
      data_.for_each_item(shape, [&](Id length) { elements *= static_cast<std::uint64_t>(data_.number(length)); });
      tensors.elements += elements;
    });
    data_.for_each_item(types, [&](Id type) { tensors.type = name_in(type); });
    return tensors;
  }

  /// The innermost frame outside PyTorch and the probe: its file and its line.
  std::pair<std::string_view, std::int64_t> source_of(Id frames) const {
    std::pair<std::string_view, std::int64_t> source;
    data_.for_each_item(frames, [&](Id frame) {
      if (!source.first.empty()) return;
      const std::string_view file = name_in(data_.at(frame, "filename"));
      if (!file.starts_with("torch/") && file.find("/torch/") == std::string_view::npos &&
          file.find("/faultline_probe/") == std::string_view::npos)
        source = {file, data_.number(data_.at(frame, "line"))};
    });
    return source;
  }

  std::uint32_t site_of(const Fields& fields) {
    std::string_view name = name_in(fields.name);
    dump_.is_of_gloo = name.starts_with("gloo:");
    dump_.is_of_nccl2 = name.starts_with("nccl2:");
    dump_.is_of_nccl = name.starts_with("nccl:") || dump_.is_of_nccl2;
    name.remove_prefix(name.rfind(':') + 1);
    const Tensors inputs = tensors_of(fields.input_sizes, fields.input_types);
    const Tensors outputs = tensors_of(fields.output_sizes, fields.output_types);
    const auto [file, line] = source_of(fields.frames);
    const std::uint64_t key = hash_of(hash_text(name), inputs.elements, hash_text(inputs.type), outputs.elements,
                                      hash_text(outputs.type), hash_text(file), line);
    const auto [known, is_new] = sites_.try_emplace(key, static_cast<std::uint32_t>(sites_.size()));
    if (!is_new) return known->second;

    CallSite site{.op = std::string(name.substr(0, name.find(' ')))};
    site.agreed = agreed_hash(site.op, inputs, outputs);
    const Tensors& shown = inputs.elements > 0 ? inputs : outputs;
    site.payload = hash_of(shown.elements, hash_text(shown.type));
    site.text = shown.type.empty() ? site.op : fmt::format("{} of {} {}", site.op, shown.elements, shown.type);
    if (!file.empty()) site.source = fmt::format("{}:{}", file, line);
    // "send 1->2" and "recv 3<-0" both end in the peer.
    if (const Ranks ends = site.is_point_to_point() ? numbers_in(name, kMostRanks) : Ranks{}; ends.size() == 2)
      site.peer = ends[1];
    dump_.sites.push_back(std::move(site));
    return known->second;
  }

  const PlainData& data_;
  decltype(Scratch::lists)& lists_;
  Dump dump_;
  std::size_t text_read_ = 0;
  std::unordered_map<std::string_view, std::uint32_t> groups_;
  std::unordered_map<std::uint64_t, std::uint32_t> sites_;
};

}  // namespace

Dump parse_dump(std::string& bytes, Scratch& scratch) {
  if (bytes.empty()) throw InputError("it is empty");
  scratch.data.clear();
  const bool is_pickle = bytes.front() == '\x80';
  const std::size_t first = bytes.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (!is_pickle && (first == std::string::npos || bytes[first] != '{'))
    throw InputError("it is neither a pickle nor JSON");
  return DumpReader(scratch).read(is_pickle ? parse_pickle(bytes, scratch.data) : parse_json(bytes, scratch.data));
}

}  // namespace faultline::flight
