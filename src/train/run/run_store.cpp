#include "train/run/run_store.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/job_state.h"
#include "train/metrics/score.h"

namespace headrace::train {
namespace {

/// Every checkpoint's folder, and whether it has a manifest.
std::map<std::string, bool> list_checkpoints(const RunFolder& folder) {
  std::map<std::string, bool> found;
  for (const std::string& file : folder.list("checkpoints")) {
    const std::string name = file.substr(0, file.find('/'));
    if (!generation_of(name) || name == file) continue;
    found[name] |= file.substr(name.size() + 1) == Checkpoint::kManifest;
  }
  return found;
}

}  // namespace

RunStore::RunStore(const FitOptions& options, const std::optional<TrialOptions>& trial)
    : checkpoints_(options), writer_(options, trial) {
  read_journal();
  read_checkpoints();
}

void RunStore::read_journal() {
  Journal::Past past = writer_.journal().open();
  warnings_ = std::move(past.damage);
  std::map<int64_t, double> times;
  for (Journal::Entry& entry : past.entries) {
    if (entry.event == "search") {
      fail<ArgumentError>("'{}' holds a search of tune; pass another storage", folder().path());
    }
    had_finished_ = entry.event == "end" &&
                    entry.fields["state"] == Metric(std::string(name_of(JobState::kFinished)));
    replay_onto(history_, entry);
    const std::optional<int64_t> index = count_in(entry.fields, "index");
    if (entry.event == "report" && index)
      times[*index] = finite_in(entry.fields, "time").value_or(0);
    first_generation_ =
        std::max(first_generation_, count_in(entry.fields, "generation").value_or(0) + 1);
  }
  for (const auto& [index, metrics] : history_) metric_files_.add(index, metrics, times[index]);
}

void RunStore::read_checkpoints() {
  std::optional<std::string> damage;
  for (const auto& [name, published] : list_checkpoints(folder())) {
    first_generation_ = std::max(first_generation_, *generation_of(name) + 1);
    if (!published) continue;
    try {
      const std::string text =
          folder().read(checkpoint_path(name, Checkpoint::kManifest)).value_or("");
      checkpoints_.add(Checkpoint::from_json(name, text));
    } catch (const DataError& error) {
      damage = warnings_.emplace_back(mark_damaged(name, error.what()));
    }
  }
  if (damage && !checkpoints_.latest()) {
    fail<DataError>("{}. No other is intact: remove '{}' to start afresh, or pass another storage",
                    *damage, folder().path_of("checkpoints"));
  }
}

void RunStore::log_event(const std::string& event, const Metrics& fields) {
  writer_.journal().add({event, fields});
}

bool RunStore::report(int64_t index, const Metrics& metrics) {
  if (!history_.try_emplace(index, metrics).second) return false;
  writer_.journal().add({"report", {{"index", index}}, metrics});
  metric_files_.add(index, metrics, unix_seconds());
  return true;
}

void RunStore::rewind(int64_t index) {
  const auto first = history_.lower_bound(index);
  if (first == history_.end()) return;
  history_.erase(first, history_.end());
  metric_files_.rewind(index);
  log_event("rewind", {{"index", index}});
}

Metrics RunStore::latest_report() const {
  return history_.empty() ? Metrics{} : history_.rbegin()->second;
}

void RunStore::store(const Checkpoint& part, int64_t parts) {
  const std::optional<Checkpoint> complete = checkpoints_.add(part, parts);
  if (!complete) return;
  log_event("checkpoint", {{"name", complete->name}, {"steps", complete->state.version.steps}});
  // The journal is written before the manifest, so a checkpoint's reports are always in storage.
  writer_.write_later([this, checkpoint = *complete, dropped = checkpoints_.prune()] {
    folder().write(checkpoint_path(checkpoint.name, Checkpoint::kManifest), checkpoint.to_json());
    for (const std::string& name : dropped) remove_checkpoint(name);
  });
}

std::string RunStore::mark_damaged(const std::string& checkpoint, const std::string& reason) {
  checkpoints_.forget(checkpoint);
  log_event("damage", {{"name", checkpoint}, {"reason", reason}});
  return fmt::format("the checkpoint '{}' is damaged and is passed over: {}",
                     folder().path_of(checkpoint_path(checkpoint)), reason);
}

void RunStore::remove_checkpoint(const std::string& name) const {
  folder().remove(checkpoint_path(name, Checkpoint::kManifest));
  folder().remove_folder(checkpoint_path(name));
}

/// Removes unfinished checkpoints, and damaged ones that a later one has replaced.
void RunStore::sweep() const {
  std::set<std::string> kept;
  for (const Checkpoint& checkpoint : checkpoints_.newest_first()) kept.insert(checkpoint.name);
  for (const auto& [name, published] : list_checkpoints(folder())) {
    if (!kept.contains(name) && (!published || name < checkpoints_.latest()))
      remove_checkpoint(name);
  }
}

bool RunStore::adopt_latest_of(const RunStore& other) {
  for (const Checkpoint& theirs : other.checkpoints_.newest_first()) {
    Checkpoint own = theirs;
    own.name = checkpoint_name(first_generation_++, 0);
    own.metrics.clear();
    try {
      for (const auto& [file, stored] : theirs.files) {
        copy_checked(other.folder(), theirs, file, folder(), checkpoint_path(own.name, file));
      }
    } catch (const DataError&) {
      continue;
    }
    store(own, 1);
    return true;
  }
  return false;
}

void RunStore::describe(FitResult& result) const {
  const auto path_of = [this](const std::optional<std::string>& name) {
    return name ? std::optional(folder().path_of(checkpoint_path(*name))) : std::nullopt;
  };
  for (const auto& [index, metrics] : history_) result.history.push_back(metrics);
  result.checkpoint = path_of(checkpoints_.latest());
  result.best_checkpoint = path_of(checkpoints_.best());
  result.storage = folder().path();
}

void RunStore::export_metrics(bool last) {
  if (!durable()) return;
  if (auto work = metric_files_.take_work(folder(), last)) writer_.write_later(std::move(work));
}

void RunStore::maintain() {
  writer_.maintain();
  export_metrics(/*last=*/false);
}

void RunStore::close() {
  export_metrics(/*last=*/true);
  writer_.flush(/*wait=*/true);
  sweep();
  writer_.close();
}

}  // namespace headrace::train
