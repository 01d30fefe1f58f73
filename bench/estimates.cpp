// What `faultline estimate --json` says of each scenario on standard input, a line for a line. A fit asks for tens
// of thousands, and starting the program would take most of that time.
#include <iostream>

#include "faultline/config/load.hpp"
#include "faultline/report/estimate.hpp"

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::string json = faultline::to_json(faultline::estimate_job(faultline::parse_scenario(line, "line")));
    std::erase(json, '\n');
    std::cout << json << '\n';
  }
}
