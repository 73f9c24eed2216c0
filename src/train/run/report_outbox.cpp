#include "train/run/report_outbox.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "headrace/error.h"
#include "train/metrics/metrics_json.h"

namespace headrace::train {
namespace {

constexpr std::string_view kFile = "confirmed.txt";

/// As text, one NaN equals another.
size_t hash_of(const Metrics& metrics) {
  return std::hash<std::string>()(dump(metrics_to_json(metrics)));
}

/// A file that is missing or damaged confirms nothing.
int64_t read_confirmed(const RunFolder& folder) {
  const std::string text = folder.read(kFile).value_or("");
  int64_t serial = 0;
  std::from_chars(text.data(), text.data() + text.size(), serial);
  return serial >= 0 && serial < int64_t{1} << 30 ? serial : 0;
}

/// The caller waits for these writes, and so they neither flush nor retry.
RunFolder for_quick_writes(const RunFolder& folder, const FitOptions& options) {
  StorageOptions settings = options.storage_options;
  settings.retry_seconds = 0;
  return RunFolder(folder.path(), settings, storage::Durability::kCached,
                   options.private_files ? storage::Access::kOwner : storage::Access::kByUmask);
}

}  // namespace

ReportOutbox::ReportOutbox(const RunStore& store, const FitOptions& options)
    : tells_(options.tell_reports) {
  if (!tells_ || !options.confirm_reports || !store.durable()) return;
  folder_ = for_quick_writes(store.folder(), options);
  last_serial_ = saved_ = confirmed_ = read_confirmed(store.folder());
  std::map<int64_t, int64_t> indices;
  for (const auto& [index, serial] : store.serials()) {
    last_serial_ = std::max(last_serial_, serial);
    if (serial > confirmed_ && store.history().contains(index)) indices[serial] = index;
  }
  for (const auto& [serial, index] : indices) {
    posted_[index] = {hash_of(unconfirmed_.emplace_back(store.history().at(index))), serial};
    open_.push_back(serial);
  }
}

std::vector<Metrics> ReportOutbox::take_unconfirmed() {
  return std::exchange(unconfirmed_, {});
}

ReportOutbox::Posting ReportOutbox::add(int64_t index, const Metrics& metrics) {
  if (!tells_) return {};
  const size_t hash = hash_of(metrics);
  Posted& posted = posted_[index];
  const bool due = std::exchange(posted.hash, hash) != hash;
  if (due && folder_) {
    posted.serial = ++last_serial_;
    const std::scoped_lock lock(mutex_);
    open_.push_back(last_serial_);
  }
  return {due, posted.serial};
}

void ReportOutbox::confirm() {
  std::unique_lock lock(mutex_);
  if (!folder_ || open_.empty()) return;
  confirmed_ = open_.front();
  open_.pop_front();
  lock.unlock();
  if (!folder_->remote() || !since_saved_ || since_saved_->seconds() >= 1) save();
}

void ReportOutbox::save() {
  if (!folder_ || saved_ == confirmed_) return;
  try {
    folder_->write(kFile, std::to_string(confirmed_) + '\n');
    saved_ = confirmed_;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next call tries again.
  }
  since_saved_ = Stopwatch();
}

}  // namespace headrace::train
