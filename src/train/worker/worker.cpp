#include "headrace/adapter/worker.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "core/fingerprint.h"
#include "headrace/error.h"
#include "storage/web/address.h"
#include "train/collective/group_store.h"
#include "train/driver/storage_probe.h"
#include "train/worker/context_state.h"
#include "train/worker/serve_driver.h"
#include "train/worker/socket_link.h"

namespace headrace {
namespace {

class Worker : public std::enable_shared_from_this<Worker> {
 public:
  Worker(std::unique_ptr<train::DriverLink> link, const WorkerProgram& program,
         std::function<void(train::WorkerState&)> adjust = {})
      : driver_(std::move(link)), program_(program), adjust_(std::move(adjust)) {}

  void disconnect() { driver_.close(); }

  void serve() {
    while (true) {
      const train::message::ToWorker message = driver_.next_message();
      const auto* const shutdown = std::get_if<train::message::Shutdown>(&message);
      try {
        if (const auto* it = std::get_if<train::message::Prepare>(&message)) prepare(*it);
        if (const auto* it = std::get_if<train::message::Enter>(&message)) enter(*it);
        if (const auto* it = std::get_if<train::message::Save>(&message)) save(*it);
        if (shutdown != nullptr && state_) state_->checkpointer.finish();
      } catch (...) {
        send_failure();
      }
      if (shutdown != nullptr) {
        if (!shutdown->stay || device_lost_) return;
        state_.reset();
        driver_.send(train::message::Reusable{});
        continue;
      }
      driver_.send(state_ ? train::message::Idle{state_->holdings(), device_lost_,
                                                 state_->fewest_workers, ranks_per_slice_}
                          : train::message::Idle{.device_lost = device_lost_});
    }
  }

 private:
  /// Tells the driver of the exception that is being handled. Its text goes into the journal.
  void send_failure() {
    train::message::Failed failure = current_failure();
    failure.traceback = storage::with_urls_masked(failure.traceback);
    driver_.send(failure);
  }

  train::message::Failed current_failure() {
    try {
      throw;
    } catch (const FunctionError& error) {
      device_lost_ |= error.device_lost;
      return {error.what(), error.exception, error.fatal};
    } catch (const Error& error) {
      return {.traceback = error.what(), .fatal = dynamic_cast<const IoError*>(&error) == nullptr};
    } catch (const std::exception& error) {
      return {error.what()};
    } catch (...) {
      return {"an exception of unknown type"};
    }
  }

  void prepare(const train::message::Prepare& message) {
    if (!message.visible_devices.empty())
      setenv("CUDA_VISIBLE_DEVICES", message.visible_devices.c_str(), 1);
    // The program is prepared first, as it may set the environment variables that give access to
    // the storage.
    program_.prepare(message.program, message.gpu);
    ranks_per_slice_ = program_.ranks_per_slice ? program_.ranks_per_slice() : 1;
    if (!message.token.empty()) train::StorageProbe::check(message);
    state_.emplace(driver_, message);
    state_->program_key = program_.key
                              ? program_.key
                              : [key = Fingerprint().add(message.program).hex()] { return key; };
    if (adjust_) adjust_(*state_);
  }

  std::string call_function(const std::shared_ptr<Context>& context) {
    const train::DriverClient::Interruptible interruptible(driver_, program_.interrupt);
    return program_.enter(context);
  }

  void enter(const train::message::Enter& message) {
    std::shared_ptr<Context> context;
    bool returned = false;
    try {
      train::CrossNode cross_node;
      if (message.spans_machines()) {
        cross_node = {program_.connect(std::make_shared<train::DriverGroupStore>(driver_, message)),
                      program_.broadcast, program_.all_to_all};
      }
      // A context keeps its worker alive, since a traceback or a framework's abandoned thread may
      // hold it for any time.
      context = {
          new Context(std::make_unique<Context::State>(*state_, message, std::move(cross_node))),
          [worker = shared_from_this()](const Context* ended) { delete ended; }};
      std::string value = context->state().call([&] { return call_function(context); });
      if (message.rank == 0) driver_.send(train::message::Returned{std::move(value)});
      returned = true;
    } catch (const Regroup&) {
      driver_.beat();
    } catch (...) {
      driver_.beat();
      send_failure();
      // Leaving the group makes other ranks fail too, so wait until the driver knows the first
      // cause.
      driver_.wait_until_broken();
    }
    // Until the driver has rank 0's value, a recovery may still need this worker's state.
    if (returned) driver_.wait_until_broken();
    try {
      if (context) context->state().close(/*keep=*/!device_lost_ && !driver_.has_messages());
    } catch (...) {
      program_.leave();
      throw;
    }
    // Freeing a lost device's memory can end the process before it has saved its last snapshot.
    if (!device_lost_) program_.leave();
  }

  void save(const train::message::Save& message) {
    train::Checkpointer& checkpointer = state_->checkpointer;
    checkpointer.finish();
    const train::Holding& state = message.state;
    // A worker that has written its own shard cannot know that the others have.
    const bool sharded = state.place.sharded();
    if (state.version <= message.stored || (!sharded && state.version <= checkpointer.latest))
      return;
    std::vector<const train::Snapshot*> held = state_->snapshots();
    std::ranges::stable_partition(held, [](const auto* it) { return it->copies.has_value(); });
    for (const int64_t shard : message.shards) {
      const train::Snapshot& snapshot = **std::ranges::find_if(held, [&](const auto* it) {
        return it->holding().serves(state) && it->place.shard == shard;
      });
      train::Checkpoint checkpoint{message.name, true, snapshot.state};
      if (sharded) {
        state_->wrote_shards = true;
        checkpoint.shards = state.place.shards;
        checkpoint.part = {shard, message.leads && shard == message.shards.front()};
      }
      checkpointer.publish(std::move(checkpoint), snapshot.attached);
    }
    checkpointer.finish();
  }

  train::DriverClient driver_;
  const WorkerProgram& program_;
  std::function<void(train::WorkerState&)> adjust_;
  std::optional<train::WorkerState> state_;
  bool device_lost_ = false;
  int64_t ranks_per_slice_ = 1;
};

}  // namespace

void run_worker(int descriptor, const WorkerProgram& program) {
  // It is never freed, so that the process still ends with the driver while it exits.
  static const auto* const worker = new std::shared_ptr(
      std::make_shared<Worker>(std::make_unique<train::SocketLink>(
                                   storage::FileDescriptor(descriptor, "the driver's socket")),
                               program));
  (*worker)->serve();
}

void train::serve_driver(std::unique_ptr<DriverLink> link, const WorkerProgram& program,
                         std::function<void(WorkerState&)> adjust) {
  const auto worker = std::make_shared<Worker>(std::move(link), program, std::move(adjust));
  try {
    worker->serve();
  } catch (...) {
    worker->disconnect();
    throw;
  }
  worker->disconnect();
}

}  // namespace headrace
