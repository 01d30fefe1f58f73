#pragma once

#include "faultline/runner/drill/drill.hpp"

namespace faultline {

/// The last exception in a job's output that is its own, as a sentence with a space before it; or nothing.
std::string last_error_in(std::string_view output);

/// For a case that has been run: whether it has passed, how soon the job noticed, and what to change.
void judge(CaseScore& score, const DrillResult& drill, const JobExpectation& expectation);

}  // namespace faultline
