#pragma once

#include "faultline/real/torch/course.hpp"
#include "faultline/report/html/page.hpp"
#include "faultline/runner/analysis/timeline/recorder.hpp"

namespace faultline::html {

// The parts that the pages of a run and of `diagnose` share.

/// What happened when. The kind is fault, detection or recovery.
struct Mark {
  std::string_view kind;
  std::string label;
  Duration at{};
  std::optional<Duration> until;
};

void add_marks(const std::vector<Diagnosis>& diagnoses, std::vector<Mark>& marks);

Markup step_times(const std::vector<Step>& steps, const std::vector<Mark>& marks, Duration end);

Markup steps_done(const std::vector<real::JobCourse::Progress>& progress, const std::vector<Mark>& marks,
                  Duration end);

/// It opens on the figure that shows the first diagnosis best.
Markup heat_map(const RunTimeline& timeline, const std::vector<Diagnosis>& diagnoses,
                const std::vector<Mark>& marks);

Markup chains_of_waits(const RunTimeline& timeline, const std::vector<Diagnosis>& diagnoses);

}  // namespace faultline::html
