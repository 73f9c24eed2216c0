#pragma once

#include <string>
#include <vector>

#include "report/summary.h"

namespace headrace::report {

struct Lane {
  std::string label;
  std::string colour;  ///< A class of the page's style.
  std::vector<GroupInterval> shifts;
  std::vector<Incident> incidents;
};

/// A lane for each rank, or for several if there are very many.
std::vector<Lane> lanes_by_rank(const RunSummary& run);

/// Bars for the shifts, and marks for failures and resizes. Those in `shared` cross all lanes.
Html draw_timeline(const std::vector<Lane>& lanes, const std::vector<Incident>& shared,
                   double seconds);

}  // namespace headrace::report
