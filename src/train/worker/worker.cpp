#include "headrace/adapter/worker.h"

#include <cstdlib>
#include <optional>

#include "headrace/error.h"
#include "train/collective/group_store.h"
#include "train/driver/storage_probe.h"
#include "train/worker/context_state.h"

namespace headrace {
namespace {

/// Describes the exception that is being handled.
train::message::Failed current_failure() {
  try {
    throw;
  } catch (const FunctionError& error) {
    return {error.what(), error.exception, error.fatal};
  } catch (const Error& error) {
    return {.traceback = error.what(), .fatal = dynamic_cast<const IoError*>(&error) == nullptr};
  } catch (const std::exception& error) {
    return {error.what()};
  } catch (...) {
    return {"an exception of unknown type"};
  }
}

class Worker {
 public:
  Worker(int descriptor, const WorkerProgram& program) : link_(descriptor), program_(program) {}

  void serve() {
    while (true) {
      const train::message::ToWorker order = link_.next_order();
      const auto* const dismissed = std::get_if<train::message::Shutdown>(&order);
      try {
        if (const auto* it = std::get_if<train::message::Prepare>(&order)) prepare(*it);
        if (const auto* it = std::get_if<train::message::Enter>(&order)) enter(*it);
        if (const auto* it = std::get_if<train::message::Save>(&order)) save(*it);
        if (dismissed != nullptr && workplace_) workplace_->checkpointer.finish();
      } catch (...) {
        link_.send(current_failure());
      }
      if (dismissed != nullptr) {
        if (!dismissed->stay) return;
        workplace_.reset();
        link_.send(train::message::Reusable{});
        continue;
      }
      const bool holds = workplace_ && workplace_->held;
      link_.send(train::message::Idle{holds ? std::optional(workplace_->held->state.position)
                                            : std::nullopt});
    }
  }

 private:
  void prepare(const train::message::Prepare& order) {
    if (!order.visible_devices.empty())
      setenv("CUDA_VISIBLE_DEVICES", order.visible_devices.c_str(), 1);
    // The program may bring the environment that says how to reach the storage.
    program_.prepare(order.program, order.gpu);
    if (!order.token.empty()) train::StorageProbe::check(order);
    workplace_.emplace(link_, order);
  }

  void enter(const train::message::Enter& order) {
    std::shared_ptr<Context> context;
    bool returned = false;
    try {
      AllGather across =
          order.spans_machines()
              ? program_.connect(std::make_shared<train::DriverGroupStore>(link_, order))
              : nullptr;
      context = std::make_shared<Context>(
          std::make_unique<Context::State>(*workplace_, order, std::move(across)));
      std::string value = program_.enter(context);
      context->state().guarded([&] { context->state().finish(); });
      if (order.rank == 0) link_.send(train::message::Returned{std::move(value)});
      returned = true;
    } catch (const Regroup&) {
      link_.beat();
    } catch (...) {
      link_.beat();
      link_.send(current_failure());
      // Leaving would make others fail too, so the driver must know the first cause by then.
      link_.wait_until_broken();
    }
    // Until the driver has rank 0's value, the run may yet need what this worker has.
    if (returned) link_.wait_until_broken();
    try {
      if (context) context->state().close(/*keep=*/!link_.has_orders());
    } catch (...) {
      program_.leave();
      throw;
    }
    program_.leave();
  }

  void save(const train::message::Save& order) {
    train::Checkpointer& checkpointer = workplace_->checkpointer;
    checkpointer.finish();
    const train::StateVersion position = workplace_->held->state.position;
    if (position <= order.stored || position <= checkpointer.latest) return;
    checkpointer.write(*workplace_->held, order.name, {});
    checkpointer.finish();
  }

  train::DriverClient link_;
  const WorkerProgram& program_;
  std::optional<train::WorkerState> workplace_;
};

}  // namespace

void run_worker(int descriptor, const WorkerProgram& program) {
  // Never freed: a framework's abandoned threads may still use a context.
  static auto* const worker = new Worker(descriptor, program);
  worker->serve();
}

}  // namespace headrace
