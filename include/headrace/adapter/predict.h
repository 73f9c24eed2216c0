#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/context.h"
#include "headrace/dataset.h"
#include "headrace/job.h"

struct ArrowArray;
struct ArrowSchema;

// Writes what a function makes of a dataset's rows to a folder of Parquet files. The ids are cut
// into tasks, each of which one worker turns into one part. The parts are the only state.
namespace headrace {

struct PredictOptions {
  std::string folder;
  StorageOptions storage_options;

  // A folder is refused if its parts were made with other values of these three.
  std::string id_column;
  std::string function;  ///< Stands for the function.
  std::string config;    ///< Stands for its config.

  int64_t max_errors = 0;  ///< The maximum number of rows that all tasks together may leave out.

  /// Given the payload of a `MapProgram` without a version, it returns a text that stands for that
  /// function in any program.
  std::function<std::string(std::string_view)> describe_map;
};

/// Hashes of the contents of files, by absolute path, and of modules, by name. The hash of a file
/// that the program has written itself is empty, and equals any other.
using ModelInputs = std::map<std::string, std::string>;

struct PredictResult {
  std::string folder;
  int64_t rows = 0;      ///< In the folder.
  int64_t new_rows = 0;  ///< Of those, the ones that this prediction has written.
  int64_t skipped_rows = 0;
  int64_t failures = 0;
  bool renumbered = false;  ///< Whether a filter or a split has given the rows new ids.
};

/// The driver of one prediction. While it lives, no other can use the folder.
class Prediction {
 public:
  /// Throws ArgumentError if the folder holds anything but parts of the same prediction, and
  /// StateError if it is in use.
  Prediction(const Dataset& dataset, const PredictOptions& options);
  ~Prediction();
  Prediction(const Prediction&) = delete;
  Prediction& operator=(const Prediction&) = delete;

  /// Throws ArgumentError unless this machine can have such workers.
  static void check(const FitOptions& options);

  /// Adds inputs that no worker knows of. Throws ArgumentError if the parts were made of others.
  void declare_inputs(const ModelInputs& inputs);

  /// The rows of the parts that are known to be finished.
  [[nodiscard]] int64_t kept_rows() const;

  /// Whether tasks are left, or the model that made the parts has yet to be compared.
  [[nodiscard]] bool needs_workers() const;

  /// These have workers do the tasks, and replace those that are lost. Each runs `program` as the
  /// only rank of a group, and is to make a `PredictWorker`. Of the options they use those for
  /// workers, devices and failures. They throw TrainingError.
  using Tell = std::function<void(const Notice&)>;
  void run(const ForkServer& server, const std::string& program, const FitOptions& options,
           const Tell& tell);
  void run(const Cluster& cluster, const std::string& program, const Tell& tell);

  /// Call it once all tasks are done. It gives the parts one schema, and then writes `_SUCCESS`.
  PredictResult finish();

 private:
  friend class PredictWorker;
  struct State;
  std::unique_ptr<State> state_;
};

/// Takes tasks from a driver, and writes their parts. With a `Context`, any call may throw
/// `Regroup`, which ends the worker.
class PredictWorker {
 public:
  PredictWorker(const Dataset& dataset, std::shared_ptr<Context> context);

  /// Works in the driver's process, in place of `Prediction::run`. `prediction` must outlive it.
  PredictWorker(const Dataset& dataset, Prediction& prediction);
  ~PredictWorker();
  PredictWorker(const PredictWorker&) = delete;
  PredictWorker& operator=(const PredictWorker&) = delete;

  /// The lowest number that no other living worker had when this one started.
  [[nodiscard]] int64_t rank() const;

  /// Call it before the first task, with a text that stands for the model's weights, if it has any.
  /// The prediction fails unless all parts are made with the same, and of the same `inputs`.
  void declare_weights(const std::string& weights, const ModelInputs& inputs = {});

  struct Task {
    int64_t first_id = 0;
    Dataset rows;  ///< A loader gives them with the ids and the draws that they have in the whole.
  };
  std::optional<Task> next_task();

  /// Adds a record batch of Arrow's C interface to the task's part, and releases it. In the rare
  /// case that it returns false, all of the task's batches must be written again.
  [[nodiscard]] bool write(ArrowSchema* schema, ArrowArray* batch);

  /// Whether the part has columns, from a batch or from other parts. `commit` needs them.
  [[nodiscard]] bool knows_columns() const;

  /// Makes the part appear, and ends the task.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A loader's batches have no nulls. This gives each column that may have some a column of bytes
/// beside it, named with `suffix`, whose cells hold the int64 `MissingValue::value` of each null.
Dataset with_null_columns(const Dataset& dataset, const std::string& suffix);

/// What the files declare of a column beyond its `Field`.
struct DeclaredColumn {
  std::string name;
  std::vector<std::string> types;  ///< See `formats::LogicalTypes`.
  bool mapped = false;             ///< Whether a function has returned it under its old name.
  bool filled = false;             ///< Whether verbs have added values that the files do not have.
};

std::vector<DeclaredColumn> declared_columns(const Dataset& dataset);

}  // namespace headrace
