#include "faultline/config/sweep.hpp"

#include <fmt/ranges.h>

#include "faultline/config/load.hpp"
#include "faultline/config/sections.hpp"
#include "faultline/config/write.hpp"
#include "faultline/core/files.hpp"

namespace faultline {
namespace {

constexpr std::size_t kMostPoints = 10'000;

/// One key, or several that change together.
struct Axis {
  std::vector<std::string> keys;
  std::vector<std::vector<Node>> values;  ///< each has an entry for each key
};

Axis axis_of(const Node& list, const std::string& path) {
  Axis axis;
  for (std::size_t start = 0; start <= path.size();) {
    const std::size_t end = std::min(path.find('+', start), path.size());
    std::erase(axis.keys.emplace_back(path.substr(start, end - start)), ' ');
    if (same_name(axis.keys.back().substr(0, 11), "study.sweep") || same_name(axis.keys.back(), "study"))
      Field(list).fail("a sweep cannot change itself; name a key such as study.recovery.policy");
    start = end + 1;
  }
  if (list.kind != Node::Kind::kList || list.children.empty())
    Field(list).fail(fmt::format("study.sweep: {} needs a list of values, such as [10min, 30min]", path));
  for (const Node& value : list.children) {
    if (axis.keys.size() > 1 && (value.kind != Node::Kind::kList || value.children.size() != axis.keys.size()))
      Field(value).fail(
          fmt::format("study.sweep: each entry of {} must be a list of {} values", path, axis.keys.size()));
    axis.values.push_back(axis.keys.size() > 1 ? value.children : std::vector{value});
  }
  return axis;
}

/// Nested maps mean what dotted keys do.
void collect_axes(const Node& map, const std::string& prefix, std::vector<Axis>& axes) {
  for (const Node& child : map.children) {
    if (child.kind == Node::Kind::kMap) {
      collect_axes(child, prefix + child.key + '.', axes);
      continue;
    }
    Axis axis = axis_of(child, prefix + child.key);
    const auto earlier = std::ranges::find_if(
        axes, [&](const Axis& other) { return std::ranges::equal(other.keys, axis.keys, same_name); });
    (earlier == axes.end() ? axes.emplace_back() : *earlier) = std::move(axis);
  }
}

std::vector<Axis> axes_of(const Field& field, const std::vector<std::string>& overrides) {
  if (field && !field.is_map()) field.fail("expected keys with lists, as in {study.recovery.spares: [0, 8]}");
  std::vector<Axis> axes;
  collect_axes(field.node(), "", axes);
  std::erase_if(axes, [&](const Axis& axis) {
    return std::ranges::all_of(axis.keys, [&](const std::string& key) {
      return std::ranges::any_of(overrides, [&](const std::string& assignment) {
        return same_name(assignment.substr(0, assignment.find('=')), key);
      });
    });
  });
  return axes;
}

Point point_of(Node document, const std::vector<Axis>& axes, std::size_t number, std::size_t points,
               const std::string& path) {
  Node params{.kind = Node::Kind::kMap};
  for (const Axis& axis : axes) {
    points /= axis.values.size();
    const std::vector<Node>& values = axis.values[number / points % axis.values.size()];
    for (std::size_t i = 0; i < axis.keys.size(); ++i) {
      Node& place = node_at(document, axis.keys[i], values[i].origin);
      const std::string key = place.key;
      place = values[i];
      place.key = key;
      params.children.emplace_back(values[i]).key = axis.keys[i];
    }
  }
  try {
    return {params, read_scenario(Field(document), path), number};
  } catch (const LayoutError& error) {
    if (axes.empty()) throw;
    std::vector<std::string> values;
    values.reserve(params.children.size());
    for (const Node& value : params.children) values.push_back(value.key + '=' + value_of(value).dump());
    throw LayoutError(fmt::format("point {} ({}) is left out: {}", number, fmt::join(values, ", "), error.what()));
  } catch (const InputError& error) {
    if (axes.empty()) throw;
    throw InputError(fmt::format("{} (in point {} of the sweep)", error.what(), number));
  }
}

}  // namespace

std::vector<Point> load_points(const std::string& path, const std::vector<std::string>& overrides,
                               std::vector<std::string>* left_out) {
  Node document = parse_document(scenario_text(path), path, overrides);
  if (!Field(document).is_map() || !Field(document)["study"]) {
    read_scenario(Field(document), path);
    throw InputError(path + " has no study; add one, such as study: {horizon: 30d, recovery: {policy: restart}}");
  }
  const Field sweep = Field(document)["study"]["sweep"];
  const std::vector<Axis> axes = axes_of(sweep, overrides);
  std::size_t count = 1;
  for (const Axis& axis : axes) {
    count *= axis.values.size();
    if (count > kMostPoints) sweep.fail("this has more than the limit of 10,000 points; sweep fewer values");
  }
  Node& own_place = node_at(document, "study.sweep", path);
  own_place = {.key = own_place.key};
  std::vector<Point> points;
  points.reserve(count);
  for (std::size_t number = 0; number < count; ++number) {
    try {
      points.push_back(point_of(document, axes, number, count, path));
    } catch (const LayoutError& error) {
      if (points.empty() && number + 1 == count) throw;
      if (left_out != nullptr) left_out->emplace_back(error.what());
    }
  }
  return points;
}

}  // namespace faultline
