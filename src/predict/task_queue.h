#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/progress.h"
#include "predict/output_folder.h"
#include "predict/requests.h"
#include "train/driver/storage_probe.h"

namespace headrace::predict {

/// Knows which tasks are finished, and which worker has which. It answers the workers' requests.
class TaskQueue {
 public:
  TaskQueue(const Plan& plan, const PredictOptions& options);

  [[nodiscard]] int64_t kept_rows() const { return result_.rows; }
  [[nodiscard]] OutputFolder& folder() { return folder_; }
  [[nodiscard]] const StorageOptions& storage_options() const { return storage_options_; }

  /// How many workers can still be of use.
  [[nodiscard]] int64_t useful_workers() const;

  /// Throws ArgumentError if a part or a worker has had other inputs.
  void compare_inputs(const ModelInputs& inputs);

  /// Makes each worker check that it sees the same folder as the driver.
  void probe_workers() { probe_.emplace(folder_.lock().subfolder()); }

  /// Takes one of the requests in "requests.h". Returns nothing if there is no task left to give.
  /// Throws if the prediction cannot go on.
  std::optional<std::string> answer(int64_t rank, const std::string& key, const std::string& value);

  [[nodiscard]] std::optional<Range> task_of(int64_t rank) const;

  /// Puts back the task of a worker that is gone.
  void release(int64_t rank);

  PredictResult finish();

 private:
  void compare_model(const request::Model& model);
  void count(int64_t task, const formats::ParquetSummary& part);
  std::optional<std::string> give_task(int64_t rank);
  void end_task(int64_t rank, formats::ParquetSummary part);

  std::vector<Range> tasks_;
  Provenance provenance_;
  StorageOptions storage_options_;
  int64_t max_errors_;
  OutputFolder folder_;
  Parts parts_;
  std::set<int64_t> waiting_;
  std::map<int64_t, int64_t> given_;  ///< The task of each rank.
  std::string schema_;                ///< The widest of the parts that have rows.
  int64_t missing_rows_ = 0;          ///< At the start.
  bool model_compared_ = false;
  PredictResult result_;
  std::optional<train::StorageProbe> probe_;
  std::optional<Progress> progress_;
};

}  // namespace headrace::predict
