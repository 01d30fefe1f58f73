#pragma once

#include "faultline/config/document.hpp"
#include "faultline/config/scenario.hpp"

namespace faultline {

class Keys;

/// The `campaign` key itself.
struct CampaignSettings {
  int runs = 0;
  Node vary;
  Node parts;
};

void declare_campaign(Keys& keys, CampaignSettings& settings);

/// A scenario whose values may be drawn at random. Case n depends only on the file and its seed, not on other
/// cases. Everything here throws InputError.
class Campaign {
 public:
  static bool is_one(const Node& document);

  Campaign(Node document, std::string source);

  int runs() const { return runs_; }
  Scenario draw(int number) const;

 private:
  Node document_;
  std::string source_;
  int runs_;
};

}  // namespace faultline
