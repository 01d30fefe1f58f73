#include "faultline/faults/truth.hpp"

#include <algorithm>

namespace faultline {
namespace {

bool is_one_slowness(FaultClass fault_class) {
  return fault_class == FaultClass::kS1 || fault_class == FaultClass::kS2;
}

bool coincide(const Injected& a, const Injected& b) {
  return a.first_effect && b.first_effect && a.at < b.end && b.at < a.end;
}

}  // namespace

std::vector<RightAnswer> right_answers(const std::vector<Injected>& injected) {
  std::vector<RightAnswer> answers;
  for (auto fault = injected.begin(); fault != injected.end(); ++fault) {
    if (!fault->first_effect || fault->needs_no_diagnosis) continue;
    if (fault->component == Component::kStorage) {
      answers.push_back({fault->fault_class, {}, {static_cast<std::size_t>(fault - injected.begin())}});
      continue;
    }
    RightAnswer alone{fault->fault_class};
    RightAnswer both{FaultClass::kS3};
    for (const Rank rank : fault->ranks) {
      const auto joins = [&](const Injected& other) {
        const bool alike = other.fault_class == fault->fault_class ||
                           (is_one_slowness(other.fault_class) && is_one_slowness(fault->fault_class));
        return alike && other.component != Component::kStorage && coincide(*fault, other) &&
               contains(other.ranks, rank);
      };
      if (std::any_of(injected.begin(), fault, joins)) continue;
      const bool mixed = std::any_of(fault, injected.end(), [&](const Injected& other) {
        return joins(other) && other.fault_class != fault->fault_class;
      });
      RightAnswer& answer = mixed ? both : alone;
      answer.ranks.push_back(rank);
      for (auto other = fault; other != injected.end(); ++other) {
        const std::size_t index = other - injected.begin();
        if ((other == fault || joins(*other)) && std::ranges::count(answer.faults, index) == 0)
          answer.faults.push_back(index);
      }
    }
    if (!alone.ranks.empty()) answers.push_back(std::move(alone));
    if (!both.ranks.empty()) answers.push_back(std::move(both));
  }
  return answers;
}

}  // namespace faultline
