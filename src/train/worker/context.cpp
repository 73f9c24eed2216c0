#include "headrace/context.h"

#include <fmt/format.h>

#include <array>

#include "core/ipc/wire.h"
#include "train/collective/group_store.h"
#include "train/worker/context_state.h"

namespace headrace {
namespace {

train::DriverGroupStore store_of(Context::State& state) {
  return {state.worker.driver, state.enter};
}

template <typename T>
void scatter_sums(Context::State& state, std::span<const T> values, std::span<T> sums) {
  if (std::ssize(values) != std::ssize(sums) * state.enter.world_size) {
    throw ArgumentError("reduce_scatter needs as many values for each rank as there are sums");
  }
  state.guarded([&] {
    state.communicator().run_for_model(
        fmt::format("reduces {} bytes", values.size_bytes()),
        [&](train::SharedMemoryGroup& group) { group.reduce_scatter(values, sums); });
  });
}

}  // namespace

Context::Context(std::unique_ptr<State> state) : state_(std::move(state)) {}

Context::~Context() = default;

int64_t Context::rank() const {
  return state_->enter.rank;
}

int64_t Context::world_size() const {
  return state_->enter.world_size;
}

int64_t Context::local_rank() const {
  return state_->enter.local_rank;
}

int64_t Context::local_world_size() const {
  return state_->enter.local_world_size;
}

const std::string& Context::run_id() const {
  return state_->worker.run_id;
}

int64_t Context::ranks_per_slice() const {
  return state_->enter.ranks_per_slice;
}

std::optional<int64_t> Context::shard_size() const {
  return state_->enter.shard_size;
}

void Context::keep_ranks_in_step() {
  state_->keep_ranks_in_step();
}

bool Context::batch_is_empty() const {
  return state_->batch_is_empty();
}

int64_t Context::threads() const {
  return state_->enter.threads;
}

std::optional<int64_t> Context::gpu() const {
  return state_->worker.gpu;
}

Backend Context::backend() const {
  const Backend backend = state_->worker.backend;
  return backend == Backend::kSharedMemory && state_->enter.spans_machines() ? Backend::kGloo
                                                                             : backend;
}

int64_t Context::epoch() const {
  return state_->epoch();
}

int64_t Context::steps() const {
  return state_->read_steps();
}

int64_t Context::batch_step() const {
  return state_->batch_step();
}

int64_t Context::rows() const {
  return state_->run().rows;
}

bool Context::resumed() const {
  return state_->resume_point.resumed;
}

std::optional<std::string> Context::buffer_for_rebuild(const std::string& name) const {
  const std::optional<train::Snapshot>& snapshot = state_->worker.last_snapshot;
  if (rank() != 0 || !snapshot || !snapshot->attached->lacks_frozen) return std::nullopt;
  for (const SavedBuffer& buffer : snapshot->attached->buffers) {
    if (buffer.info.name != name) continue;
    return std::string(reinterpret_cast<const char*>(buffer.data.get()), buffer.info.size);
  }
  return std::nullopt;
}

bool Context::saves_frozen() const {
  return state_->worker.save_frozen;
}

std::optional<std::string> Context::checkpoint() const {
  return state_->resume_point.user_folder;
}

void Context::attach(std::shared_ptr<Trainable> trainable, uint64_t seed) {
  state_->guarded([&] { state_->attach(std::move(trainable), seed); });
}

std::optional<int64_t> Context::next_epoch(int64_t count) {
  return state_->guarded([&] { return state_->next_epoch(count); });
}

void Context::leave_epochs() {
  state_->leave_epochs();
}

void Context::use(const std::string& name, std::shared_ptr<BatchStream> stream) {
  state_->use(name, std::move(stream));
}

int64_t Context::begin_pass(const std::string& name, std::optional<int64_t> loop) {
  return state_->guarded([&] { return state_->begin_pass(name, loop); });
}

int64_t Context::begin_batches(const std::string& name, std::optional<int64_t> steps,
                               std::optional<int64_t> loop) {
  return state_->guarded([&] { return state_->begin_batches(name, steps, loop); });
}

std::optional<Batch> Context::next(int64_t pass) {
  return state_->guarded([&] { return state_->next(pass); });
}

void Context::leave_pass(int64_t pass) {
  state_->leave_pass(pass);
}

void Context::weigh(double weight) {
  state_->weigh(weight);
}

void Context::redo(Redo what) {
  constexpr std::array kWishes = {train::kRedoEpochs, train::kRedoLastStep, train::kRedoLastEpoch};
  state_->wish(kWishes.at(static_cast<size_t>(what)));
}

bool Context::note_gradient() {
  return state_->note_gradient();
}

void Context::note_discard() {
  state_->note_discard();
}

bool Context::broken() const {
  return state_->worker.driver.broken(state_->enter.generation);
}

void Context::sync_gradients(std::optional<int64_t> rows) {
  state_->guarded([&] { state_->sync_gradients(rows); });
}

void Context::commit() {
  state_->guarded([&] { state_->commit(); });
}

void Context::log(const std::string& name, double value) {
  if (train::LocalLogs* const logs = state_->logs()) logs->add(name, value);
}

void Context::log_later(const std::string& name, std::function<double()> read) {
  if (train::LocalLogs* const logs = state_->logs()) logs->add(name, std::move(read));
}

void Context::report(const Metrics& metrics, bool save, const std::optional<std::string>& folder) {
  state_->guarded([&] { state_->report(metrics, save, folder); });
}

void Context::warn(const std::string& text) {
  state_->warn(text);
}

std::vector<std::string> Context::gather(const std::string& bytes) {
  return state_->guarded([&] { return state_->gather(bytes); });
}

double Context::sum(double value) {
  double total = 0;
  for (const std::string& part : gather(wire::encode(value))) total += wire::decode<double>(part);
  return total;
}

void Context::barrier() {
  state_->guarded([&] { state_->communicator().all_gather({train::CollectiveKind::kBarrier}); });
}

void Context::start_all_reduce(std::span<float> values) {
  state_->communicator().start_all_reduce(values);
}

void Context::start_all_reduce(std::span<double> values) {
  state_->communicator().start_all_reduce(values);
}

void Context::all_gather_in_place(std::span<std::byte> values) {
  state_->guarded([&] {
    state_->communicator().run_for_model(
        fmt::format("gathers {} bytes", values.size()),
        [&](train::SharedMemoryGroup& group) { group.all_gather_in_place(values); });
  });
}

void Context::reduce_scatter(std::span<const float> values, std::span<float> sums) {
  scatter_sums(*state_, values, sums);
}

void Context::reduce_scatter(std::span<const double> values, std::span<double> sums) {
  scatter_sums(*state_, values, sums);
}

void Context::finish_all_reduces() {
  state_->guarded([&] { state_->communicator().finish_all_reduces(); });
}

void Context::wait_for(const std::function<bool()>& done) {
  state_->guarded([&] { store_of(*state_).wait_for(done); });
}

void Context::set(const std::string& key, const std::string& value) {
  store_of(*state_).set(key, value);
}

std::optional<std::string> Context::get(const std::string& key, bool wait) {
  return store_of(*state_).get(key, wait);
}

int64_t Context::add(const std::string& key, int64_t amount) {
  return store_of(*state_).add(key, amount);
}

}  // namespace headrace
