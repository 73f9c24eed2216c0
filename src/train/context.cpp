#include "headrace/context.h"

#include <charconv>
#include <thread>

#include "train/entry.h"
#include "train/wire.h"

namespace headrace {
namespace {

using Verb = message::Question::Verb;

std::optional<std::string> ask(Context::State& state, Verb verb, const std::string& key,
                               const std::string& value = {}) {
  return state.workplace.link.ask(state.enter.generation,
                                  {.verb = verb, .key = key, .value = value});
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

int64_t Context::threads() const {
  return state_->enter.threads;
}

std::optional<int64_t> Context::gpu() const {
  return state_->workplace.gpu;
}

Backend Context::backend() const {
  return state_->workplace.backend;
}

int64_t Context::epoch() const {
  return state_->epoch();
}

int64_t Context::steps() const {
  return state_->run().position.steps;
}

int64_t Context::rows() const {
  return state_->run().rows;
}

bool Context::resumed() const {
  return state_->departure.resumed;
}

std::optional<std::string> Context::checkpoint() const {
  return state_->departure.own_folder;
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

int64_t Context::begin_pass(const std::string& name) {
  return state_->guarded([&] { return state_->begin_pass(name); });
}

std::optional<Batch> Context::next(int64_t pass) {
  return state_->guarded([&] { return state_->next(pass); });
}

void Context::leave_pass(int64_t pass) {
  state_->leave_pass(pass);
}

void Context::note_gradient() {
  state_->note_gradient();
}

void Context::note_discard() {
  state_->note_discard();
}

bool Context::broken() const {
  return state_->workplace.link.broken(state_->enter.generation);
}

void Context::sync_gradients(std::optional<int64_t> rows) {
  state_->guarded([&] { state_->sync_gradients(rows); });
}

void Context::commit() {
  state_->guarded([&] { state_->commit(); });
}

void Context::log(const std::string& name, double value) {
  state_->log(name, value);
}

void Context::report(const Metrics& metrics, bool save, const std::optional<std::string>& folder) {
  state_->guarded([&] { state_->report(metrics, save, folder); });
}

std::vector<std::string> Context::gather(const std::string& bytes) {
  return state_->guarded([&] { return state_->gather(bytes); });
}

double Context::sum(double value) {
  double total = 0;
  for (const std::string& part : gather(wire::encode(value))) total += wire::decode<double>(part);
  return total;
}

void Context::start_sum(std::span<float> values) {
  state_->team().start_sum(values);
}

void Context::start_sum(std::span<double> values) {
  state_->team().start_sum(values);
}

void Context::finish_sums() {
  state_->guarded([&] { state_->team().finish_sums(); });
}

void Context::wait_for(const std::function<bool()>& done) {
  state_->guarded([&] {
    const Link::Waiting waiting(state_->workplace.link);
    while (!done()) {
      state_->workplace.link.check(state_->enter.generation);
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
    // A collective that was aborted looks done.
    state_->workplace.link.check(state_->enter.generation);
  });
}

void Context::set(const std::string& key, const std::string& value) {
  ask(*state_, Verb::kSet, key, value);
}

std::optional<std::string> Context::get(const std::string& key, bool wait) {
  return ask(*state_, wait ? Verb::kWait : Verb::kGet, key);
}

int64_t Context::add(const std::string& key, int64_t amount) {
  return std::stoll(ask(*state_, Verb::kAdd, key, std::to_string(amount)).value_or("0"));
}

}  // namespace headrace
