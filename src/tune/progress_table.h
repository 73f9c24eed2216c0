#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/stopwatch.h"
#include "headrace/search.h"

namespace headrace::tune {

/// Shows a search's progress. A terminal gets a live table below the workers' output. Any other
/// stream gets a line for each trial, and the table at the end. HEADRACE_PROGRESS=0 leaves only
/// failures and output.
class ProgressTable {
 public:
  using Show = std::function<void(const Notice&)>;

  /// `trials` is the number that is planned, or 0 if time alone ends the search.
  ProgressTable(const SearchOptions& options, int64_t trials, Show show);

  void pass_on(const Notice& notice);
  void announce(const Trial& trial);
  void announce_end_of_time(int64_t trials_left);

  /// Redraws a few times a second, however often it is called.
  void update(const std::vector<Trial>& trials);
  void finish(const std::vector<Trial>& trials);

  /// Says that the sampler has no points beyond this many trials.
  void end_at(int64_t trials);

 private:
  [[nodiscard]] std::vector<std::string> table(const std::vector<Trial>& trials) const;
  [[nodiscard]] std::vector<std::string> row_of(const Trial& trial) const;
  [[nodiscard]] std::string summary(const std::vector<Trial>& trials) const;
  [[nodiscard]] std::string_view text_of(Trial::State state) const;
  void draw(const std::vector<Trial>& trials);
  void erase();

  const SearchOptions& options_;
  int64_t trials_;
  Show show_;
  bool quiet_;
  bool ended_ = false;
  Stopwatch since_start_;
  Stopwatch since_drawn_;
  size_t drawn_lines_ = 0;
};

}  // namespace headrace::tune
