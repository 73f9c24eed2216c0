#pragma once

#include <string>
#include <vector>

#include "report/summary.h"

namespace headrace::report {

struct Track {
  std::string label;
  std::string colour;  ///< A CSS class of the page.
  std::vector<GroupInterval> intervals;
  std::vector<Incident> incidents;
};

/// Returns a track for each rank, or for each range of ranks if there are very many.
std::vector<Track> tracks_by_rank(const RunSummary& run);

/// Draws bars for the intervals, and marks for failures and resizes. The marks in `shared` cross
/// all tracks.
Html draw_timeline(const std::vector<Track>& tracks, const std::vector<Incident>& shared,
                   double seconds);

}  // namespace headrace::report
