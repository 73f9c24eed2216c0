#include "train/run/run_store.h"

#include <algorithm>

#include "core/fail.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/checkpoint/checkpoint_listing.h"
#include "train/job_state.h"
#include "train/metrics/score.h"

namespace headrace::train {

RunStore::RunStore(const FitOptions& options, const std::optional<TrialOptions>& trial)
    : checkpoints_(options), writer_(options, trial) {
  read_journal();
  read_checkpoints();
}

void RunStore::read_journal() {
  Journal::Past past = writer_.journal().open();
  ledger_ = CheckpointLedger(past);
  id_ = run_id_in(past.entries);
  warnings_ = std::move(past.damage);
  std::map<int64_t, double> times;
  for (Journal::Entry& entry : past.entries) {
    if (entry.event == "search") {
      fail<ArgumentError>("'{}' holds a search of tune; pass another storage", folder().path());
    }
    had_finished_ = entry.event == "end" &&
                    entry.fields["state"] == Metric(std::string(name_of(JobState::kFinished)));
    had_inherited_ = entry.event == "inherit" || (had_inherited_ && entry.event != "start");
    replay_onto(history_, entry);
    configs_.follow(entry);
    const std::optional<int64_t> index = count_in(entry.fields, "index");
    if (entry.event == "report" && index) {
      times[*index] = finite_in(entry.fields, "time").value_or(0);
      serials_[*index] = count_in(entry.fields, "serial").value_or(0);
    }
    first_generation_ =
        std::max(first_generation_, count_in(entry.fields, "generation").value_or(0) + 1);
  }
  for (const auto& [index, metrics] : history_) metric_files_.add(index, metrics, times[index]);
}

void RunStore::read_checkpoints() {
  std::map<std::string, std::string> unreadable;
  std::vector<std::string> unfinished;
  std::optional<std::string> intact;
  for (const auto& [name, found] : list_checkpoints(folder())) {
    first_generation_ = std::max(first_generation_, *generation_of(name) + 1);
    if (!found.published && !found.has_files) continue;
    if (!found.published && ledger_.unfinished(name)) {
      unfinished.push_back(name);
      continue;
    }
    try {
      checkpoints_.add(read_manifest(folder(), name));
      intact = name;
    } catch (const DataError& error) {
      unreadable[name] = error.what();
    }
  }
  first_own_generation_ = first_generation_;
  const std::optional<std::string> latest = checkpoints_.latest();
  began_intact_ = latest.has_value();
  if (intact && !latest) {
    warnings_.push_back(fmt::format(
        "the checkpoint '{}' keeps the weights of a report at a loop's end, from where a run "
        "cannot resume. There is no other, so the run starts afresh",
        folder().path_of(checkpoint_path(*intact))));
  }
  for (const auto& name : latest ? std::vector<std::string>() : unfinished) {
    warnings_.push_back(fmt::format(
        "the checkpoint '{}' has no manifest, as after an interrupted write. It is left alone, and "
        "the run starts afresh",
        folder().path_of(checkpoint_path(name))));
  }
  for (const auto& [name, reason] : unreadable) {
    const bool has_manifest = folder().has(checkpoint_path(name, Checkpoint::kManifest));
    // What the user has added to a checkpoint's folder stays when retention removes the rest.
    const bool retired =
        !has_manifest && !folder().has(checkpoint_path(name, Checkpoint::kAttachedFile));
    if (name < latest && (retired || ledger_.known_damaged(name))) continue;
    warnings_.push_back(mark_damaged(name, reason));
    if (latest || (!has_manifest && ledger_.died_publishing(name))) continue;
    fail<DataError>(
        "{}. No other is intact: restore the files, or pass resume=False or another storage to "
        "start afresh",
        warnings_.back());
  }
}

void RunStore::log(const Journal::Entry& entry) {
  configs_.follow(entry);
  writer_.journal().add(entry);
}

void RunStore::log_event(const std::string& event, const Metrics& fields) {
  log({event, fields});
}

std::string RunStore::record_config(const Metrics& config) {
  const Metrics now = without_secrets(config);
  if (!configs_.latest() || !changes_between(*configs_.latest(), now).empty()) {
    log({"config", {}, now});
  }
  ConfigLog::Config before;
  if (!history_.empty()) before = configs_.of_report(history_.rbegin()->first);
  if (const auto latest = checkpoints_.latest()) before = configs_.of_checkpoint(*latest);
  return before ? train::describe(changes_between(*before, now), now) : "";
}

bool RunStore::report(int64_t index, const Metrics& metrics, std::optional<int64_t> serial) {
  if (!history_.try_emplace(index, metrics).second) return false;
  grown_ = true;
  Metrics fields{{"index", index}};
  if (serial) fields["serial"] = *serial;
  log({"report", fields, metrics});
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
  if (part.part) {
    std::optional<ShardParts::Whole> whole = shard_parts_.add(part);
    if (!whole) return;
    writer_.write_later([this, name = part.name, metadata = std::move(whole->metadata)] {
      folder().write(checkpoint_path(name, Checkpoint::kMetadataFile), metadata);
    });
    return store(whole->checkpoint, 1);
  }
  const std::optional<Checkpoint> complete = checkpoints_.add(part, parts);
  if (!complete) return;
  grown_ = true;
  completed_.insert(complete->name);
  Metrics fields{{"name", complete->name}, {"steps", complete->state.version.steps}};
  if (!complete->resumable) fields["resumable"] = false;
  log_event("checkpoint", fields);
  // The journal is written before the manifest, so a checkpoint's reports are always in storage.
  writer_.write_later([this, checkpoint = *complete, dropped = checkpoints_.prune()] {
    folder().write(checkpoint_path(checkpoint.name, Checkpoint::kManifest), checkpoint.to_json());
    for (const Checkpoint& old : dropped) remove_checkpoint(folder(), old);
  });
}

std::string RunStore::mark_damaged(const std::string& checkpoint, const std::string& reason) {
  if (auto known = checkpoints_.forget(checkpoint)) damaged_.push_back(std::move(*known));
  log_event("damage", {{"name", checkpoint}, {"reason", reason}});
  return fmt::format("the checkpoint '{}' is damaged and is passed over: {}",
                     folder().path_of(checkpoint_path(checkpoint)), reason);
}

/// Removes unfinished checkpoints, and damaged ones that a later one has replaced. A folder that
/// neither its manifest nor the journal accounts for may hold good weights, and so it stays.
void RunStore::sweep() const {
  for (const Checkpoint& checkpoint : damaged_) {
    if (checkpoint.name < checkpoints_.latest()) remove_checkpoint(folder(), checkpoint);
  }
  for (const auto& [name, found] : list_checkpoints(folder())) {
    if (found.published) continue;
    const bool own = generation_of(name) >= first_own_generation_ && !completed_.contains(name);
    // A journal that is older than the folder would make all checkpoints look unfinished.
    if (own || !found.has_files || (began_intact_ && ledger_.unfinished(name)))
      folder().remove_folder(checkpoint_path(name));
  }
}

std::optional<int64_t> RunStore::adopt_latest_of(const RunStore& other) {
  for (const Checkpoint& theirs : other.checkpoints_.newest_first()) {
    Checkpoint own = theirs;
    // This entry accounts for the files if the copy is interrupted.
    log_event("inherit", {{"generation", first_generation_}});
    writer_.flush(/*wait=*/true);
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
    return own.state.reports;
  }
  return std::nullopt;
}

void RunStore::describe(FitResult& result) const {
  const auto path_of = [this](const std::optional<std::string>& name) {
    return name ? std::optional(folder().path_of(checkpoint_path(*name))) : std::nullopt;
  };
  for (const auto& [index, metrics] : history_) {
    result.history.push_back(metrics);
    result.configs.push_back(configs_.of_report(index));
  }
  result.config = result.configs.empty() ? configs_.latest() : result.configs.back();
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
