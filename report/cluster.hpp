#pragma once

#include "faultline/runner/watch/history.hpp"
#include "faultline/runner/watch/watch.hpp"

namespace faultline {

/// In Prometheus's text format.
std::string to_metrics(const ClusterView& cluster);

/// `hosts` are those most often named in that time.
std::string to_html(const ClusterView& cluster, const std::vector<HostRecord>& hosts, Duration time);

struct HistoryExcerpt {
  std::vector<Json> incidents;
  std::vector<HostRecord> hosts;
};

std::string to_text(const HistoryExcerpt& history);
std::string to_json(const HistoryExcerpt& history);

/// A failure log that a study reads. It begins with kFailureLogHeader.
std::string to_csv(const HistoryExcerpt& history);
inline constexpr std::string_view kFailureLogHeader = "start,node,cause,job,diagnosis";

}  // namespace faultline
