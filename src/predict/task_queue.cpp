#include "predict/task_queue.h"

#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "predict/model_inputs.h"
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
  const bool has_model = !provenance_.weights.empty() || !provenance_.inputs.empty();
  return unfinished == 0 && has_model && !model_compared_ ? 1 : unfinished;
}

std::optional<std::string> TaskQueue::answer(int64_t rank, const std::string& key,
                                             const std::string& value) {
  if (key == request::kTask) return give_task(rank);
  if (key == request::kJoin) {
    return wire::encode(
        request::Welcome{rank, folder_.path(), storage_options_, probe_ ? probe_->token() : ""});
  }
  if (key == request::kWeights) compare_model(wire::decode<request::Model>(value));
  if (key == request::kDone) end_task(rank, wire::decode<formats::ParquetSummary>(value));
  return "";
}

void TaskQueue::compare_inputs(const ModelInputs& inputs) {
  if (const auto input = changed_input(provenance_.inputs, inputs)) {
    if (!model_compared_ && !parts_.empty())
      folder_.refuse("the results of another version of " + *input);
    fail<ArgumentError>(
        "a worker has found another version of {}, so its results would not match the others. "
        "Leave that unchanged, and the same on all nodes, until '{}' is finished",
        *input, folder_.path());
  }
  add_inputs(provenance_.inputs, inputs);
}

void TaskQueue::compare_model(const request::Model& model) {
  const std::string& weights = model.weights;
  if (weights != provenance_.weights && model_compared_) {
    fail<ArgumentError>(
        "two workers have made models with different weights, so their results would not match. "
        "Make the same model in each, and leave its file unchanged until '{}' is finished",
        folder_.path());
  }
  if (weights != provenance_.weights && !parts_.empty())
    folder_.refuse("the results of a model with other weights");
  compare_inputs(model.inputs);
  provenance_.weights = weights;
  if (!std::exchange(model_compared_, true) && !waiting_.empty()) folder_.reopen();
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
