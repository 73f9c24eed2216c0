#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "core/memory/spare_pages.h"
#include "predict/prediction_state.h"
#include "predict/task_rows.h"

namespace headrace {

struct PredictWorker::State {
  State(const Dataset& dataset, std::shared_ptr<Context> own_context, predict::TaskQueue* own_queue)
      : plan(predict::without_building_caches(*dataset.plan())),
        context(std::move(own_context)),
        queue(own_queue),
        welcome(wire::decode<predict::request::Welcome>(get(predict::request::kJoin).value_or(""))),
        files(predict::file_system_for_parts(welcome.folder, welcome.storage_options)) {
    if (!welcome.token.empty()) check_folder_is_shared();
  }

  [[nodiscard]] std::optional<std::string> get(const std::string& key) const {
    return context ? context->get(key) : queue->answer(0, key, "");
  }

  void set(const std::string& key, const std::string& value) const {
    context ? context->set(key, value) : void(queue->answer(0, key, value));
  }

  void check_folder_is_shared() const {
    try {
      train::StorageProbe::check(
          {.storage = fmt::format("{}/{}", welcome.folder, predict::FolderLock::kSubfolder),
           .storage_options = welcome.storage_options,
           .token = welcome.token});
    } catch (const ArgumentError&) {
      fail<ArgumentError>(
          "a node does not see '{}' as the driver does. On a cluster, write to an s3:// or gs:// "
          "address, or to a folder that every node has mounted at the same path",
          welcome.folder);
    }
  }

  [[nodiscard]] formats::ParquetSink& part() {
    if (!sink) fail<StateError>("the worker has no task");
    return *sink;
  }

  SparePages spare_pages;
  Plan plan;
  std::shared_ptr<Context> context;
  predict::TaskQueue* queue;  ///< It is used if there is no context.
  predict::request::Welcome welcome;
  std::shared_ptr<const storage::FileSystem> files;
  std::optional<formats::ParquetSink> sink;
  bool knows_columns = false;
};

PredictWorker::PredictWorker(const Dataset& dataset, std::shared_ptr<Context> context)
    : state_(std::make_unique<State>(dataset, std::move(context), nullptr)) {}

PredictWorker::PredictWorker(const Dataset& dataset, Prediction& prediction)
    : state_(std::make_unique<State>(dataset, nullptr, &prediction.state_->queue)) {}

PredictWorker::~PredictWorker() = default;

int64_t PredictWorker::rank() const {
  return state_->welcome.rank;
}

void PredictWorker::declare_weights(const std::string& weights, const ModelInputs& inputs) {
  state_->set(predict::request::kWeights, wire::encode(predict::request::Model{weights, inputs}));
}

std::optional<PredictWorker::Task> PredictWorker::next_task() {
  const std::optional<std::string> reply = state_->get(predict::request::kTask);
  if (!reply) return std::nullopt;
  const auto task = wire::decode<predict::request::Task>(*reply);
  state_->sink.emplace([files = state_->files, path = task.path] { return files->create(path); },
                       task.schema, task.note);
  state_->knows_columns = !task.schema.empty();
  return Task{task.ids.begin, predict::rows_of_task(state_->plan, task.ids)};
}

bool PredictWorker::write(ArrowSchema* schema, ArrowArray* batch) {
  const bool kept = state_->part().add(schema, batch);
  state_->knows_columns = true;
  // A wait that has ended counts as progress, which the next heartbeat tells the driver.
  if (state_->context) state_->context->wait_for([] { return true; });
  return kept;
}

bool PredictWorker::knows_columns() const {
  return state_->knows_columns;
}

void PredictWorker::commit() {
  if (!state_->knows_columns) fail<StateError>("a part needs a batch, even if it has no rows");
  const formats::ParquetSummary summary = state_->part().commit();
  state_->sink.reset();
  state_->set(predict::request::kDone, wire::encode(summary));
}

}  // namespace headrace
