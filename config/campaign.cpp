// Turns a campaign into its cases. For case n it picks one variant from each list, merges those into the scenario,
// replaces each draw by a value, and picks the random targets. Every draw follows from the seed, n, and its place
// in the file.
#include "faultline/config/campaign.hpp"

#include <utility>

#include <fmt/core.h>

#include "faultline/config/sections.hpp"

namespace faultline {
namespace {

constexpr int kMostRuns = 100'000;

Node* child_of(Node& map, std::string_view key) {
  const auto found =
      std::ranges::find_if(map.children, [&](const Node& child) { return same_name(child.key, key); });
  return map.kind != Node::Kind::kMap || found == map.children.end() ? nullptr : &*found;
}

bool is_draw(const Node& node) {
  return node.kind == Node::Kind::kMap && std::ranges::any_of(node.children, [](const Node& child) {
           return same_name(child.key, "one_of") || same_name(child.key, "between");
         });
}

/// Maps are merged key by key, and faults are added. Anything else is replaced.
void overlay(Node& base, const Node& changes) {
  for (const Node& change : changes.children) {
    Node* known = child_of(base, change.key);
    if (known == nullptr) {
      base.children.push_back(change);
    } else if (known->kind == Node::Kind::kMap && change.kind == Node::Kind::kMap) {
      overlay(*known, change);
    } else if (same_name(change.key, "faults") && known->kind == Node::Kind::kList &&
               change.kind == Node::Kind::kList) {
      known->children.insert(known->children.end(), change.children.begin(), change.children.end());
    } else {
      *known = change;
    }
  }
}

/// A draw's address is its place in the file, so a new key changes no other draw.
std::uint64_t address_of(std::uint64_t parent, std::string_view key) {
  for (const char c : lower_case(key)) parent = hash_of(parent, c);
  return parent;
}

class Dice {
 public:
  Dice(std::uint64_t seed, int number) : stream_(hash_of(seed, number), RandomSource::kCampaign) {}

  int below(int count, std::uint64_t address) const { return static_cast<int>(stream_.uniform(address) * count); }

  /// Replaces every draw in the node by its outcome.
  void resolve(Node& node, std::uint64_t address) const {
    while (is_draw(node)) {
      address = hash_of(address);
      Node outcome = draw(node, address);
      outcome.key = node.key;
      node = std::move(outcome);
    }
    for (std::size_t i = 0; i < node.children.size(); ++i) {
      Node& child = node.children[i];
      resolve(child, node.kind == Node::Kind::kMap ? address_of(address, child.key) : hash_of(address, i));
    }
  }

  /// One of a list of maps, each as likely as its `weight`.
  Node variant(const Node& list, std::uint64_t address) const {
    std::vector<double> limits;
    for (const Field& entry : Field(list).entries())
      limits.push_back((limits.empty() ? 0 : limits.back()) +
                       (entry["weight"] ? entry["weight"].number(0, 1e6) : 1));
    if (limits.empty() || limits.back() == 0) Field(list).fail("list at least one variant, with a weight above 0");
    Node chosen =
        list.children[std::ranges::lower_bound(limits, stream_.uniform(address) * limits.back()) - limits.begin()];
    std::erase_if(chosen.children, [](const Node& child) { return same_name(child.key, "weight"); });
    resolve(chosen, hash_of(address));
    return chosen;
  }

 private:
  Node draw(const Node& node, std::uint64_t address) const {
    const Node& options = node.children.front();
    const Field field(options);
    if (node.children.size() > 1) field.fail("a draw has one key, one_of or between, and nothing else");
    const std::vector<Field> entries = field.entries();
    if (same_name(options.key, "one_of")) {
      if (entries.empty()) field.fail("one_of needs at least one value");
      return options.children[below(static_cast<int>(entries.size()), address)];
    }
    if (entries.size() != 2) field.fail("between needs two values, as in [10s, 60s]");
    const auto split = [](const Field& end) {
      const std::size_t unit = std::min(end.text().find_first_not_of("0123456789._"), end.text().size());
      return std::pair(end.parsed([&](std::string_view text) { return parse_number(text.substr(0, unit)); }),
                       end.text().substr(unit));
    };
    const auto [least, unit] = split(entries[0]);
    const auto [most, other_unit] = split(entries[1]);
    if (unit != other_unit || most < least)
      field.fail("write the smaller value first, and both in one unit, as in [10s, 60s]");
    // Counts and sizes are whole. A factor is written with a decimal point, so that it is not.
    const bool is_whole = (unit.empty() || unit.ends_with('B')) &&
                          (entries[0].text() + entries[1].text()).find('.') == std::string::npos;
    const double fraction = stream_.uniform(address);
    const double value =
        is_whole ? std::floor(least + fraction * (most - least + 1)) : least + fraction * (most - least);
    return {.kind = Node::Kind::kScalar,
            .origin = node.origin,
            .text = fmt::format("{:.{}f}{}", value, is_whole ? 0 : 3, unit)};
  }

  RandomStream stream_;
};

/// Turns `random`, `same` and `neighbour` into numbers.
class Aim {
 public:
  Aim(const Dice& dice, const Cluster& cluster) : dice_(dice), cluster_(cluster) {}

  void resolve(Node& fault) {
    for (Node& target : fault.children) {
      if (same_name(target.key, "ranks") && target.kind == Node::Kind::kList) {
        for (Node& entry : target.children) resolve(entry, "rank");
      }
      for (const char* scope : {"rank", "node", "switch"}) {
        if (same_name(target.key, scope)) resolve(target, scope);
      }
    }
  }

 private:
  void resolve(Node& target, std::string_view scope) {
    const auto index_of = [&](Rank rank) {
      return scope == "rank" ? rank : (scope == "node" ? cluster_.node_of(rank) : cluster_.leaf_of(rank));
    };
    if (same_name(target.text, "random")) {
      last_ = fresh_rank();
    } else if (!same_name(target.text, "same") && !same_name(target.text, "neighbour")) {
      return;
    } else if (last_ == kNoRank) {
      Field(target).fail(fmt::format("'{}' refers to an earlier random target, and there is none", target.text));
    } else if (same_name(target.text, "neighbour")) {
      last_ = (last_ ^ 1) < cluster_.ranks() ? last_ ^ 1 : std::max(last_ - 1, 0);
    }
    for (Rank rank = 0; rank < cluster_.ranks(); ++rank) {
      if (index_of(rank) == index_of(last_)) taken_.push_back(rank);
    }
    target.text = std::to_string(index_of(last_));
  }

  /// Outside the earlier targets, if a few tries can find one.
  Rank fresh_rank() {
    constexpr int kTries = 20;
    Rank rank = 0;
    for (int i = 0; i < kTries; ++i) {
      rank = dice_.below(cluster_.ranks(), hash_of(++draws_));
      if (std::ranges::find(taken_, rank) == taken_.end()) break;
    }
    return rank;
  }

  const Dice& dice_;
  const Cluster& cluster_;
  Rank last_ = kNoRank;
  std::vector<Rank> taken_;
  int draws_ = 0;
};

}  // namespace

void declare_campaign(Keys& keys, CampaignSettings& settings) {
  const auto as_typed = [](Form::Kind kind) {
    return ValueType<Node>{&Field::node, [](const Node&) { return Json(); }, [kind] { return Form{kind}; }};
  };
  keys.add("runs", settings.runs, type::count(1, kMostRuns), "How many cases are drawn").required();
  keys.add("vary", settings.vary, as_typed(Form::Kind::kAnyMap),
           "Named lists of variants. One of each list is drawn by its `weight`, 1 by default, and merged into the "
           "scenario. Its faults are added to those there")
      .then([](const Field& field) {
        if (field && !field.is_map()) field.fail("expected named lists of variants, as in {fault: [...]}");
      });
  keys.add("parts", settings.parts, as_typed(Form::Kind::kAnything),
           "Ignored: a place for anchors. Each use of an alias draws anew");
}

bool Campaign::is_one(const Node& document) { return Field(document).is_map() && Field(document)["campaign"]; }

Campaign::Campaign(Node document, std::string source)
    : document_(std::move(document)), source_(std::move(source)) {
  runs_ = type::map_of<CampaignSettings>(declare_campaign).read(Field(document_)["campaign"]).runs;
}

Scenario Campaign::draw(int number) const try {
  if (number < 0 || number >= runs_) throw InputError(fmt::format("{} has the cases 0 to {}", source_, runs_ - 1));
  const Field root(document_);
  const std::uint64_t seed = root["seed"] ? root["seed"].unsigned_integer() : 1;
  const Dice dice(seed, number);

  Node document = document_;
  Node campaign = std::exchange(*child_of(document, "campaign"), {});
  std::erase_if(document.children, [](const Node& child) { return child.key.empty(); });
  dice.resolve(document, 0);
  if (const Node* vary = child_of(campaign, "vary")) {
    for (const Node& list : vary->children) overlay(document, dice.variant(list, address_of(1, list.key)));
  }
  const Cluster cluster = read_cluster(Field(document)["cluster"]);
  if (Node* faults = child_of(document, "faults")) {
    Aim aim(dice, cluster);
    for (Node& fault : faults->children) aim.resolve(fault);
  }
  Scenario scenario = read_scenario(Field(document), source_);
  scenario.name += fmt::format("#{}", number);
  scenario.seed = hash_of(seed, number) >> 32;
  return scenario;
} catch (const InputError& error) {
  throw InputError(fmt::format("{} (in case {})", error.what(), number));
}

}  // namespace faultline
