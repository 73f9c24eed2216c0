#include "train/run/journal.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/json_depth.h"
#include "core/stopwatch.h"
#include "train/metrics/metrics_json.h"

namespace headrace::train {
namespace {

constexpr int64_t kFileBytes = 256 * kKiB;

std::string file_name(int64_t number) {
  return fmt::format("journal/{:06}.jsonl", number);
}

/// Returns false if some line was damaged.
bool read_lines(std::string_view text, const std::string& path,
                std::vector<Journal::Entry>& entries) {
  bool intact = true;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    if (nests_too_deep(line)) {
      intact = false;
      continue;
    }
    try {
      Json json = Json::parse(line.begin(), line.end());
      if (json.contains("version") && !json.contains("event")) {
        if (json["version"].get<int64_t>() <= Journal::kVersion) continue;
        fail<StateError>("'{}' has format {}, from a later Headrace; upgrade to resume the run",
                         path, dump(json["version"]));
      }
      std::ignore = json.value("time", 0.0);  // Throws unless it is a number.
      Journal::Entry entry{.event = json.at("event")};
      if (json.contains("metrics")) entry.metrics = metrics_from_json(json["metrics"]);
      json.erase("event");
      json.erase("metrics");
      entry.fields = metrics_from_json(json);
      entries.push_back(std::move(entry));
    } catch (const Json::exception&) {
      intact = false;
    }
  }
  return intact;
}

}  // namespace

Journal::Past Journal::open() {
  Past past;
  for (const std::string& file : folder_.list("journal")) {
    int32_t number = 0;
    std::from_chars(file.data(), file.data() + file.size(), number);
    const std::string name = file_name(number);
    if (name != "journal/" + file) continue;
    if (number > file_) {
      past.damage.push_back(fmt::format("'{}' is missing, so the history may lack entries",
                                        folder_.path_of(file_name(file_))));
    }
    file_ = int64_t{number} + 1;
    if (!read_lines(folder_.read(name).value_or(""), folder_.path_of(name), past.entries)) {
      past.damage.push_back(
          fmt::format("'{}' is damaged, so the history may lack entries", folder_.path_of(name)));
    }
  }
  return past;
}

void Journal::add(const Entry& entry) {
  Json json = {{"event", entry.event}, {"time", unix_seconds()}};
  json.update(metrics_to_json(entry.fields));
  if (!entry.metrics.empty()) json["metrics"] = metrics_to_json(entry.metrics);
  const std::string line = dump(json) + '\n';
  const std::scoped_lock lock(mutex_);
  pending_ += line;
}

void Journal::flush() {
  std::unique_lock lock(mutex_);
  const std::string lines = std::exchange(pending_, {});
  lock.unlock();
  if (lines.empty()) return;
  if (std::ssize(written_) >= kFileBytes) {
    ++file_;
    written_.clear();
  }
  if (written_.empty()) written_ = dump({{"version", kVersion}}) + '\n';
  written_ += lines;
  folder_.write(file_name(file_), written_);
}

std::optional<int64_t> count_in(const Metrics& fields, const char* name) {
  const auto found = fields.find(name);
  const auto* const number = found == fields.end() ? nullptr : std::get_if<int64_t>(&found->second);
  if (number == nullptr || *number < 0 || *number > int64_t{1} << 30) return std::nullopt;
  return *number;
}

std::string text_in(const Metrics& fields, const char* name) {
  const auto found = fields.find(name);
  const auto* const text =
      found == fields.end() ? nullptr : std::get_if<std::string>(&found->second);
  return text == nullptr ? "" : *text;
}

std::string run_id_in(const std::vector<Journal::Entry>& entries) {
  for (const Journal::Entry& entry : entries) {
    if (entry.event != "start") continue;
    if (std::string id = text_in(entry.fields, "id"); !id.empty()) return id;
  }
  return {};
}

void replay_onto(History& history, const Journal::Entry& entry) {
  const std::optional<int64_t> index = count_in(entry.fields, "index");
  if (entry.event == "report" && index) history[*index] = entry.metrics;
  if (entry.event == "rewind" && index) history.erase(history.lower_bound(*index), history.end());
}

}  // namespace headrace::train
