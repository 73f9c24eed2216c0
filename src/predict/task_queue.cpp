#include "predict/task_queue.h"

#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "predict/task_cutting.h"

namespace headrace::predict {

TaskQueue::TaskQueue(const Plan& plan, const PredictOptions& options)
    : tasks_(cut_tasks(plan)),
      provenance_(plan, tasks_, options),
      storage_options_(options.storage_options),
      max_errors_(options.max_errors),
      folder_(options.folder, options.storage_options, tasks_),
      parts_(folder_.read_parts(provenance_)),
      result_{.folder = folder_.path()} {
  for (int64_t task = 0; task < std::ssize(tasks_); ++task) {
    if (const auto part = parts_.find(task); part != parts_.end()) {
      count(task, part->second);
    } else {
      waiting_.insert(waiting_.end(), task);
      missing_rows_ += tasks_[task].size();
    }
  }
}

int64_t TaskQueue::useful_workers() const {
  const int64_t unfinished = std::ssize(waiting_) + std::ssize(given_);
  return unfinished == 0 && !provenance_.weights.empty() && !weights_compared_ ? 1 : unfinished;
}

std::optional<std::string> TaskQueue::answer(int64_t rank, const std::string& key,
                                             const std::string& value) {
  if (key == request::kTask) return give_task(rank);
  if (key == request::kJoin) {
    return wire::encode(
        request::Welcome{rank, folder_.path(), storage_options_, probe_ ? probe_->token() : ""});
  }
  if (key == request::kWeights) compare_weights(value);
  if (key == request::kDone) end_task(rank, wire::decode<formats::ParquetSummary>(value));
  return "";
}

void TaskQueue::compare_weights(const std::string& weights) {
  if (weights != provenance_.weights && weights_compared_) {
    fail<ArgumentError>(
        "two workers have made models with different weights, so their results would not match. "
        "Make the same model in each, and leave its file unchanged until '{}' is finished",
        folder_.path());
  }
  if (weights != provenance_.weights && !parts_.empty())
    folder_.refuse("the results of a model with other weights");
  provenance_.weights = weights;
  if (!std::exchange(weights_compared_, true) && !waiting_.empty()) folder_.reopen();
}

std::optional<std::string> TaskQueue::give_task(int64_t rank) {
  folder_.lock().check();
  if (waiting_.empty()) return std::nullopt;
  // The time in which workers start says nothing about the time that is left.
  if (!progress_) progress_.emplace("writing " + folder_.path(), missing_rows_, "rows");
  const int64_t task = given_[rank] = waiting_.extract(waiting_.begin()).value();
  return wire::encode(
      request::Task{tasks_[task], folder_.path_of(task), schema_, provenance_.to_note()});
}

void TaskQueue::end_task(int64_t rank, formats::ParquetSummary part) {
  const int64_t task = given_.extract(rank).mapped();
  result_.new_rows += part.rows;
  if (progress_) progress_->add(tasks_[task].size());
  count(task, parts_[task] = std::move(part));
}

void TaskQueue::count(int64_t task, const formats::ParquetSummary& part) {
  if (part.rows > 0) schema_ = formats::widest_schema(schema_, part.schema);
  result_.rows += part.rows;
  result_.skipped_rows += tasks_[task].size() - part.rows;
  if (result_.skipped_rows <= max_errors_) return;
  fail<DataError>(
      "more than max_errors={} rows are bad, and are missing from '{}'. To go on without them, "
      "pass on_error='skip' and a higher max_errors",
      max_errors_, folder_.path());
}

std::optional<Range> TaskQueue::task_of(int64_t rank) const {
  const auto found = given_.find(rank);
  return found == given_.end() ? std::nullopt : std::optional(tasks_[found->second]);
}

void TaskQueue::release(int64_t rank) {
  if (const auto task = given_.extract(rank)) waiting_.insert(task.mapped());
}

PredictResult TaskQueue::finish() {
  progress_.reset();
  probe_.reset();
  folder_.finish(parts_,
                 schema_.empty() && !parts_.empty() ? parts_.begin()->second.schema : schema_);
  return result_;
}

}  // namespace headrace::predict
