#include "tune/progress_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <utility>

#include "core/progress.h"
#include "train/error_summary.h"
#include "tune/best_trial.h"
#include "tune/space.h"

namespace headrace::tune {
namespace {

constexpr size_t kMaxRows = 12;
constexpr size_t kMaxCellWidth = 24;
constexpr double kRedrawSeconds = 0.2;

/// Shortens text at a character boundary. It counts bytes, since a text never has more columns than
/// bytes.
std::string cut(std::string text, size_t bytes) {
  if (text.size() <= bytes) return text;
  for (bytes -= 2; bytes > 0 && (text[bytes] & 0xC0) == 0x80;) --bytes;
  return text.substr(0, bytes) + "..";
}

std::vector<std::string> align(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::string> lines(rows.size());
  for (size_t column = 0; column < rows.front().size(); ++column) {
    size_t width = 0;
    for (const auto& row : rows)
      width = std::max(width, std::min(row[column].size(), kMaxCellWidth));
    for (size_t i = 0; i < rows.size(); ++i) {
      lines[i] += fmt::format("{:<{}}  ", cut(rows[i][column], kMaxCellWidth), width);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

}  // namespace

ProgressTable::ProgressTable(const SearchOptions& options, int64_t trials, Show show)
    : options_(options), trials_(trials), show_(std::move(show)), quiet_(!progress_wanted()) {}

void ProgressTable::erase() {
  if (drawn_lines_ == 0) return;
  show_(
      {Notice::Kind::kErrorOutput, fmt::format("\x1b[{}F\x1b[J", std::exchange(drawn_lines_, 0))});
}

void ProgressTable::pass_on(const Notice& notice) {
  erase();
  show_(notice);
}

void ProgressTable::end_at(int64_t trials) {
  trials_ = trials;
  if (quiet_) return;
  pass_on(
      {Notice::Kind::kErrorOutput,
       fmt::format("headrace: the sampler has no more points, so there are {} trials\n", trials)});
}

void ProgressTable::announce_end_of_time(int64_t trials_left) {
  if (quiet_) return;
  pass_on({Notice::Kind::kErrorOutput,
           fmt::format("headrace: the time budget is used up, with {} trial{} left. {}\n",
                       trials_left, trials_left == 1 ? "" : "s",
                       options_.fit.storage ? "The same call goes on from here"
                                            : "Only a search with a storage can go on later")});
}

void ProgressTable::announce(const Trial& trial) {
  const bool failed = trial.state == Trial::State::kFailed;
  if (!failed && (quiet_ || options_.terminal_columns)) return;
  std::string settings;
  for (const auto& [name, value] : trial.config) {
    settings += fmt::format("{}{}={}", settings.empty() ? "" : ", ", to_text(name), to_text(value));
  }
  const std::string outcome =
      failed ? train::summarize_error(trial.error)
             : fmt::format("{} {}", *options_.fit.metric,
                           trial.score ? to_text(*trial.score) : "is missing or not finite");
  pass_on(
      {Notice::Kind::kErrorOutput, fmt::format("headrace: trial {} ({}) {}: {}\n", trial.index,
                                               settings, name_of(trial.state), to_text(outcome))});
}

std::string_view ProgressTable::text_of(Trial::State state) const {
  return ended_ ? outcome_of(state) : name_of(state);
}

std::vector<std::string> ProgressTable::row_of(const Trial& trial) const {
  std::vector<std::string> row = {fmt::to_string(trial.index), std::string(text_of(trial.state)),
                                  trial.score ? to_text(*trial.score) : "-",
                                  fmt::format("{:.1f}", trial.seconds)};
  for (const Dimension& dimension : options_.space)
    row.push_back(to_text(trial.config.at(dimension.name)));
  return row;
}

std::string ProgressTable::summary(const std::vector<Trial>& trials) const {
  // The result has only the trials that were drawn, and the last table must agree with it.
  const int64_t undrawn = std::max<int64_t>(trials_ - std::ssize(trials), 0);
  std::map<Trial::State, int64_t> counts = {{Trial::State::kWaiting, ended_ ? 0 : undrawn}};
  const int64_t all = std::ssize(trials) + counts[Trial::State::kWaiting];
  for (const Trial& trial : trials) ++counts[trial.state];
  std::string text =
      fmt::format("{} trial{} in {:.0f} s", all, all == 1 ? "" : "s", since_start_.seconds());
  for (const auto& [state, count] : counts) {
    if (count > 0) text += fmt::format(", {} {}", count, text_of(state));
  }
  if (ended_ && undrawn > 0) text += fmt::format("; {} more not started", undrawn);
  if (const auto best = best_of(trials, options_.fit.mode))
    text += fmt::format("; the best is {}, by its last report", *best);
  return text;
}

std::vector<std::string> ProgressTable::table(const std::vector<Trial>& trials) const {
  std::vector<const Trial*> shown;
  shown.reserve(trials.size());
  for (const Trial& trial : trials) shown.push_back(&trial);
  // Running trials come first, and then the best.
  std::ranges::stable_sort(shown, {}, [this](const Trial* trial) {
    const bool running = trial->state == Trial::State::kRunning;
    return std::pair(!running, running ? 0 : cost_of(*trial, options_.fit.mode));
  });
  shown.resize(std::min(shown.size(), kMaxRows));

  std::vector<std::vector<std::string>> rows = {
      {"trial", "state", to_text(*options_.fit.metric), "seconds"}};
  for (const Dimension& dimension : options_.space) rows[0].push_back(to_text(dimension.name));
  for (const Trial* trial : shown) rows.push_back(row_of(*trial));
  std::vector<std::string> lines = align(rows);
  lines.push_back(summary(trials));
  return lines;
}

void ProgressTable::draw(const std::vector<Trial>& trials) {
  const std::vector<std::string> lines = table(trials);
  // A line that wrapped could not be erased again.
  const auto width =
      static_cast<size_t>(std::max<int64_t>(options_.terminal_columns.value_or(1000), 8));
  std::string text;
  for (const std::string& line : lines) text += cut(line, width - 1) + '\n';
  erase();
  show_({Notice::Kind::kErrorOutput, (options_.terminal_columns ? "\r\x1b[K" : "") + text});
  drawn_lines_ = lines.size();
  since_drawn_.lap();
}

void ProgressTable::update(const std::vector<Trial>& trials) {
  if (!quiet_ && options_.terminal_columns && since_drawn_.seconds() >= kRedrawSeconds)
    draw(trials);
}

void ProgressTable::finish(const std::vector<Trial>& trials) {
  ended_ = true;
  if (!quiet_) draw(trials);
  drawn_lines_ = 0;
  TimeUse time;
  const Trial* longest_wait = nullptr;
  for (const Trial& trial : trials) {
    time += trial.time;
    if (longest_wait == nullptr || trial.time.wait > longest_wait->time.wait) longest_wait = &trial;
  }
  if (quiet_ || time.wait == 0) return;
  show_(
      {Notice::Kind::kErrorOutput, fmt::format("headrace: over all trials, {}\n", describe(time))});
  if (longest_wait->advice.empty()) return;
  show_({Notice::Kind::kErrorOutput,
         fmt::format("headrace: in trial {}, {}\n", longest_wait->index, longest_wait->advice)});
}

}  // namespace headrace::tune
