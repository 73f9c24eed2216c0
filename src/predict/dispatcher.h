#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "predict/task_queue.h"
#include "train/driver/worker_process.h"

namespace headrace::predict {

/// The event loop that keeps workers running for as long as a queue has use for them. No worker
/// waits for another, so each is a group of its own, and a loss concerns no other.
class Dispatcher {
 public:
  Dispatcher(TaskQueue& queue, std::shared_ptr<Launcher> launcher, const std::string& program,
             const FitOptions& options, const Prediction::Tell& tell);

  /// Returns the number of failures, once all tasks are done and the workers have ended.
  int64_t run();

 private:
  struct Worker {
    train::WorkerProcess process;
    int64_t place = 0;
    double launched_at = 0;
    double active_at = 0;
    int64_t activity = 0;
    std::optional<double> heard_at;
    std::optional<double> leaving_since;  ///< When the cluster asked for its resources back.
    std::optional<double> ending_since;   ///< When it was killed, or asked to exit.
    bool entered = false;
    bool has_model = false;
  };

  void collect_events();
  void handle(int64_t rank, Worker& worker, const train::message::FromWorker& event);
  void answer(int64_t rank, Worker& worker, const train::message::StoreRequest& request);
  void check_timeouts(int64_t rank, Worker& worker);
  void apply_allocation();
  [[nodiscard]] std::set<int64_t> occupied_places() const;
  [[nodiscard]] std::optional<int64_t> free_place() const;
  void launch_missing();
  void launch(int64_t rank, int64_t place);
  void end(int64_t rank, Worker& worker);
  void lose(int64_t rank, Worker& worker, const std::string& how,
            const train::message::Failed* raised = nullptr);
  void count_failure(const std::string& cause, const std::string& exception);
  void tell_line(const std::string& text) const;

  TaskQueue& queue_;
  std::shared_ptr<Launcher> launcher_;
  const std::string& program_;
  FitOptions options_;
  const Prediction::Tell& tell_;
  int64_t max_workers_;
  int64_t threads_;
  std::map<int64_t, Worker> workers_;  ///< By rank.
  std::optional<train::Allocation> allocation_;
  std::string shown_shortage_;
  std::set<std::string> warnings_;
  double now_ = 0;
  int64_t failures_ = 0;
  std::optional<double> failed_at_;

  /// The first id of the task, or -1 before any, and the traceback of each exception so far.
  std::set<std::pair<int64_t, std::string>> raised_;
};

}  // namespace headrace::predict
