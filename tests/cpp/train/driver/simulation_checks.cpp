#include <algorithm>
#include <cmath>

#include "simulation.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/run/run_folder.h"
#include "train/shards/shard_files.h"

// Checks the simulation's invariants: where a group resumes, and what a run ends with.
namespace headrace::train::simulation {
namespace {

/// A mean depends on the order in which the ranks' parts are added.
bool nearly_equal(const Metric& left, const Metric& right) {
  const auto* const a = std::get_if<double>(&left);
  const auto* const b = std::get_if<double>(&right);
  return a != nullptr && b != nullptr ? std::abs(*a - *b) < 1e-9 : left == right;
}

}  // namespace

int64_t Simulation::steps_stored() const {
  return checkpoints_.latest() ? checkpoints_.newest_first().front().state.version.steps : 0;
}

/// Counts the workers that the coordinator has not killed. It may not know yet that some are dead.
int64_t Simulation::max_steps_held(bool only_living) const {
  int64_t max = 0;
  for (const auto& [id, process] : run_->processes) {
    if (process.doomed_at || (only_living && process.noticed_at)) continue;
    max = std::max(max, process.worker->steps_held());
  }
  return max;
}

void Simulation::check_resume_point(int64_t steps) {
  require(steps >= max_steps_held(true), "a step is redone while a live worker holds it");
}

/// One fault alone must not cost a step that any rank has committed, if shards have twins or
/// copies.
void Simulation::check_shards_resume_point(int64_t steps) {
  const auto attached = [&](const auto& it) {
    return it.first < generation_ && it.second.attached;
  };
  const auto last = std::find_if(world_.groups.rbegin(), world_.groups.rend(), attached);
  if (last == world_.groups.rend() || !run_->earlier_faults.contains(last->first)) return;
  const bool redone = steps < last->second.steps;
  ++world_.tally[redone ? "a lost shard" : "shards that are all kept"];
  const int64_t faults =
      run_->faults - run_->earlier_faults[last->first] + last->second.twins_that_raised;
  const Shape& shape = world_.shape;
  // Nothing yet shows that the first step leaves the shards alone after its commit.
  const bool promised = shape.plain() && !shape.edits_after_step && !shape.own_collective &&
                        last->second.steps > run_->started_at + 1;
  // A worker that leaves takes its copies along, until the next group has made new ones.
  const int64_t tolerated = run_->departed_after >= last->first ? 0 : 1;
  require(!redone || !promised || faults > tolerated, "one fault has cost a committed step");
}

void Simulation::check_capacity() {
  for (const auto& [id, process] : run_->processes) {
    const SimulatedWorker& worker = *process.worker;
    if (worker.hung() || (worker.aborted() && worker.seems_hung()) || tick_ < process.silent_until)
      disturbed_at_ = tick_;
  }
  if (tick_ - disturbed_at_ < 80 * (world_.shape.sharded ? kShardedSlowness : 1)) return;
  require(std::ssize(run_->processes) <= capacity_, "workers stay beyond the capacity");
}

void Simulation::check_state() const {
  const std::string expected = expected_state(world_.shape);
  require(result_ == expected, "a row or a step is lost or repeated");
  require(checkpoints_.latest().has_value(), "the last checkpoint is missing");
  if (world_.shape.sharded) {
    const Checkpoint last = checkpoints_.newest_first().front();
    std::vector<SavedBuffer> buffers;
    for (const std::string& name : files_to_read(last, 0, 1)) {
      const auto bytes = std::make_shared<std::string>(
          RunFolder(world_.folder.path()).read(checkpoint_path(last.name, name)).value());
      const SavedBuffer file{{.size = std::ssize(*bytes)},
                             {bytes, reinterpret_cast<std::byte*>(bytes->data())}};
      std::ranges::move(split_shard_file(file), std::back_inserter(buffers));
    }
    return require(state_in_pieces(buffers) == expected, "the last shards are not the last state");
  }
  const std::string file = checkpoint_path(*checkpoints_.latest(), Checkpoint::kAttachedFile);
  require(RunFolder(world_.folder.path()).read(file) == expected,
          "the last checkpoint does not have the last state");
}

void Simulation::check_history(const History& expected) const {
  require(history_.size() == expected.size(), "a report is lost or repeated");
  for (const auto& [index, report] : expected) {
    require(history_.contains(index) && history_.at(index).size() == report.size(),
            "a report has other metrics than in an undisturbed run");
    for (const auto& [name, value] : history_.at(index)) {
      require(report.contains(name) && nearly_equal(value, report.at(name)),
              "a report has another '" + name + "' than in an undisturbed run");
    }
  }
}

}  // namespace headrace::train::simulation
