#pragma once

#include <string>
#include <vector>

namespace faultline {

struct KeyForm;

/// What a value may look like, as plain data. The schema and the manual are both written from it.
struct Form {
  enum class Kind {
    kScalar,     ///< `name` says which, such as "time"
    kChoice,     ///< one of `choices`
    kMap,        ///< with `keys`
    kList,       ///< of its one part
    kEither,     ///< any of its parts
    kReference,  ///< the form called `name`
    kAnyMap,
    kAnything
  };

  Kind kind = Kind::kAnything;
  std::string name;
  std::string limits;  ///< for people, as in "1 to 8"
  std::vector<std::string> choices;
  std::vector<Form> parts;
  std::vector<KeyForm> keys;
};

struct KeyForm {
  std::string name;
  std::string help;
  std::string fallback;  ///< for people; empty if there is none
  bool is_required = false;
  Form form;
};

struct NamedForm {
  std::string name;
  Form form;
};

/// That of a scenario first, and then those that references name.
std::vector<NamedForm> scenario_forms();

}  // namespace faultline
