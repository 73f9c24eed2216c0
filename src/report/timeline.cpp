#include "report/timeline.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "report/axis.h"

namespace headrace::report {
namespace {

Html draw_marks(const std::vector<Incident>& incidents, const Axis& axis, double top,
                double bottom) {
  Html marks;
  for (const auto& [time, kind, text] : incidents) {
    if (kind == Incident::Kind::kOther) continue;
    marks += markup(R"(<path class="{}" d="M{:.1f} {}V{}"><title>{}</title></path>)",
                    kind == Incident::Kind::kFailure ? "failure" : "resize", axis.pixel(time), top,
                    bottom, text);
  }
  return marks;
}

}  // namespace

std::vector<Track> tracks_by_rank(const RunSummary& run) {
  constexpr int64_t kMaxTracks = 32;
  int64_t ranks = 0;
  for (const GroupInterval& interval : run.intervals) ranks = std::max(ranks, interval.workers);
  const int64_t together = divide_up(ranks, kMaxTracks);
  std::vector<Track> tracks;
  for (int64_t rank = 0; rank < ranks; rank += together) {
    Track track{together == 1 ? fmt::format("rank {}", rank)
                              : fmt::format("{} to {}", rank, std::min(rank + together, ranks) - 1),
                "c0"};
    std::ranges::copy_if(run.intervals, std::back_inserter(track.intervals),
                         [rank](const GroupInterval& interval) { return interval.workers > rank; });
    tracks.push_back(std::move(track));
  }
  return tracks;
}

Html draw_timeline(const std::vector<Track>& tracks, const std::vector<Incident>& shared,
                   double seconds) {
  constexpr double kTrackPixels = 20;
  const Axis axis(0, seconds, 84, 1060);
  const double bottom = 8 + (kTrackPixels * static_cast<double>(tracks.size()));
  Html drawing = axis.as_horizontal(0, bottom);
  Html marks;
  double top = 4;
  for (const Track& track : tracks) {
    drawing += markup(R"(<text x="76" y="{}" class="end">{}</text>)", top + 14, track.label);
    for (const auto& [begin, end, workers] : track.intervals) {
      drawing +=
          markup(R"(<rect class="{}" x="{:.1f}" y="{}" width="{:.1f}" height="14" rx="2">)"
                 "<title>{:.1f} s to {:.1f} s, in a group of {}</title></rect>",
                 track.colour, axis.pixel(begin), top + 3,
                 std::max(axis.pixel(end) - axis.pixel(begin) - 1, 1.0), begin, end, workers);
    }
    marks += draw_marks(track.incidents, axis, top, top + kTrackPixels);
    top += kTrackPixels;
  }
  marks += draw_marks(shared, axis, 0, bottom);
  drawing += marks;
  const Html legend = markup(
      R"(<p class="legend"><b class="failure"></b> failure <b class="resize"></b> resize</p>)");
  return markup(
      R"(<figure class="timeline"><svg viewBox="0 0 1080 {}" role="img" aria-label="Timeline">{})"
      R"(<text x="572" y="{}" class="middle">seconds</text></svg>{}</figure>)",
      bottom + 38, drawing, bottom + 33, marks.source.empty() ? Html() : legend);
}

}  // namespace headrace::report
