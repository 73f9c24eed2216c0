#include "toy_training.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <stdexcept>

#include "core/arithmetic.h"
#include "core/ipc/wire.h"
#include "headrace/loops.h"
#include "train/checkpoint/checkpoint.h"
#include "train/run/run_folder.h"

namespace headrace::train::simulation {
namespace {

/// A row's id is its position in the whole run, so it also tells the epoch.
using Rows = std::vector<int64_t>;

struct ToyState {
  std::vector<Rows> weights;    ///< The sorted rows of each step.
  int64_t scheduled_steps = 0;  ///< Like a scheduler's counter, it advances after the commit.
  /// A matrix, whose every item depends on all steps so far. A rank has only some of its columns.
  /// It is empty unless the model is sharded.
  std::vector<uint64_t> shard;
};
HEADRACE_FIELDS(ToyState, weights, scheduled_steps, shard)

constexpr int64_t kMatrixRows = 3;
constexpr int64_t kMatrixColumns = 5;
constexpr Range kAllColumns{0, kMatrixColumns};

/// Mixes a value and each item's place in the whole matrix into that item.
void mix_into(std::vector<uint64_t>& shard, Range columns, int64_t value) {
  for (int64_t item = 0; item < std::ssize(shard); ++item) {
    const int64_t column = columns.begin + (item % columns.size());
    shard[item] = make_key(shard[item], value, item / columns.size(), column);
  }
}

StateBuffer buffer_of(BufferInfo info, std::string bytes) {
  info.size = std::ssize(bytes);
  info.digest = memory_digest(std::as_bytes(std::span(bytes)));
  return {std::move(info), [bytes = std::move(bytes)](int64_t offset, std::span<std::byte> out) {
            bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
          }};
}

/// Reads the `columns` from buffers whose pieces lie within them.
ToyState read_pieces(std::span<const SavedBuffer> buffers, Range columns) {
  const auto rest = std::ranges::find(buffers, "rest", [](auto& it) { return it.info.name; });
  require(rest != buffers.end(), "a sharded state lacks its common part");
  auto state = wire::decode<ToyState>(
      {reinterpret_cast<const char*>(rest->data.get()), rest->bytes().size()});
  state.shard.resize(kMatrixRows * columns.size());
  for (const SavedBuffer& buffer : buffers) {
    if (!buffer.info.piece || buffer.info.size == 0) continue;
    const Box& box = buffer.info.piece->box;
    const int64_t row_bytes = buffer.info.size / kMatrixRows;
    for (int64_t row = 0; row < kMatrixRows; ++row) {
      std::memcpy(&state.shard.at((row * columns.size()) + box.offsets[1] - columns.begin),
                  buffer.data.get() + (row * row_bytes), row_bytes);
    }
  }
  return state;
}

Rows merged(std::span<const std::string> parts) {
  Rows all;
  for (const std::string& part : parts)
    std::ranges::copy(wire::decode<Rows>(part), std::back_inserter(all));
  std::ranges::sort(all);
  return all;
}

class ToyModel : public Trainable {
 public:
  void snapshot() override {
    snapshot_weights_ = state.weights.size();
    snapshot_scheduled_steps_ = state.scheduled_steps;
    snapshot_shard_ = state.shard;
  }
  bool intact() override {
    return state.weights.size() == snapshot_weights_ && state.shard == snapshot_shard_;
  }
  std::string save() override {
    return wire::encode(ToyState{state.weights, snapshot_scheduled_steps_});
  }
  void load(std::string_view saved) override { state = wire::decode<ToyState>(saved); }
  std::string save_buffers() override { return {}; }
  void load_buffers(std::string_view /*saved*/) override {}
  void reseed(uint64_t /*seed*/) override {}

  void weigh(int64_t rows) override { weight = rows; }
  std::string begin_sync(int64_t /*rows*/) override { return wire::encode(gradient); }
  void end_sync(std::span<const std::string> notes, int64_t rows) override {
    gradient = merged(notes);
    require(rows == std::ssize(gradient), "a gradient is divided by the wrong number of rows");
  }
  void clear_gradients() override { gradient.clear(); }

  ToyState state;
  Range columns;
  Rows gradient;
  int64_t weight = 0;

 private:
  size_t snapshot_weights_ = 0;
  int64_t snapshot_scheduled_steps_ = 0;
  std::vector<uint64_t> snapshot_shard_;
};

class ShardedToyModel : public ToyModel {
 public:
  explicit ShardedToyModel(const Context& context)
      : shard_(context.rank() % context.shard_size().value_or(context.world_size())) {
    columns =
        even_part(kMatrixColumns, context.shard_size().value_or(context.world_size()), shard_);
    state.shard.resize(kMatrixRows * columns.size());
  }

  std::optional<std::string> shard_key() override { return std::to_string(shard_); }
  std::vector<StateBuffer> save_state() override {
    const Piece piece{{kMatrixRows, kMatrixColumns}, box(), "uint64", sizeof(uint64_t)};
    const std::span<const uint64_t> items = state.shard;
    return {buffer_of({.name = "rest"}, save()),
            buffer_of({.name = "matrix", .piece = piece, .paths = {{"matrix"}}},
                      {reinterpret_cast<const char*>(items.data()), items.size_bytes()})};
  }
  std::vector<WantedPiece> wanted_pieces(std::span<const SavedBuffer> /*others*/) override {
    return {{"matrix", box()}};
  }
  void load_state(std::span<const SavedBuffer> saved) override {
    state = read_pieces(saved, columns);
  }

 private:
  [[nodiscard]] Box box() const { return {{0, columns.begin}, {kMatrixRows, columns.size()}}; }

  int64_t shard_;
};

class ToyStream : public BatchStream {
 public:
  explicit ToyStream(const order::Schedule& schedule) : schedule_(schedule) {}

  Cursor first(int64_t /*world_size*/) override {
    return {.global_batch_size = schedule_.global_batch_size, .rows = schedule_.rows};
  }

  int64_t begin(const Cursor& start, int64_t rank, int64_t world_size,
                int64_t /*threads*/) override {
    cursor_ = start;
    epoch_ = start.epoch;
    schedule_.rank = rank;
    return schedule_.world_size = world_size;
  }

  std::optional<Batch> next() override {
    if (cursor_.epoch != epoch_) return std::nullopt;
    const int64_t step = cursor_.position / schedule_.global_batch_size;
    const auto rows = std::make_shared<Rows>();
    for (const order::LaneRun& run : schedule_.slice(step)) {
      for (int64_t item = run.items.begin; item < run.items.end; ++item)
        rows->push_back((epoch_ * schedule_.rows) + (item * schedule_.lanes) + run.lane);
    }
    cursor_.position = schedule_.positions(step).end % schedule_.rows;
    if (cursor_.position == 0) ++cursor_.epoch;
    return Batch{.ids = {{rows, reinterpret_cast<std::byte*>(rows->data())},
                         static_cast<int64_t>(std::span(*rows).size_bytes())},
                 .rows = std::ssize(*rows),
                 .global_rows = schedule_.positions(step).size(),
                 .step = step};
  }

  [[nodiscard]] Cursor cursor() const override { return cursor_; }

 private:
  order::Schedule schedule_;
  Cursor cursor_;
  int64_t epoch_ = 0;
};

class ToyFunction {
 public:
  ToyFunction(Context& context, const Shape& shape, Machine& machine)
      : context_(context), shape_(shape), machine_(machine) {
    if (shape.sharded) model_ = std::make_shared<ShardedToyModel>(context);
  }

  std::string run() {
    context_.use("train", std::make_shared<ToyStream>(shape_.train));
    context_.use("test", std::make_shared<ToyStream>(shape_.test));
    shape_.attaches ? train_attached() : train_with_own_ddp();
    return wire::encode(shape_.sharded ? gathered_state() : model_->state);
  }

 private:
  static constexpr int64_t kValidationPeriod = 4;

  ToyState gathered_state() {
    ToyState whole = model_->state;
    whole.shard.resize(kMatrixRows * kMatrixColumns);
    const std::vector<std::string> all = context_.gather(wire::encode(model_->state.shard));
    const int64_t shards = context_.shard_size().value_or(context_.world_size());
    for (int64_t rank = 0; rank < std::ssize(all); ++rank) {
      const auto shard = wire::decode<std::vector<uint64_t>>(all[rank]);
      require(all[rank] == all[rank % shards], "twins have different shards");
      const Range own = even_part(kMatrixColumns, shards, rank % shards);
      for (int64_t item = 0; item < std::ssize(shard); ++item) {
        whole.shard[(item / own.size() * kMatrixColumns) + own.begin + (item % own.size())] =
            shard[item];
      }
    }
    return whole;
  }

  void train_attached() {
    context_.attach(model_, 1);
    machine_.note_steps(context_.steps());
    if (shape_.loop == Shape::Loop::kEpochs) {
      for ([[maybe_unused]] const int64_t epoch : epochs(context_, shape_.epochs)) train_one_pass();
    } else if (shape_.loop == Shape::Loop::kWhileSteps) {
      while (context_.steps() < shape_.steps()) train_one_pass();
    } else {
      for (const Batch& batch : batches(context_, "train", shape_.steps())) train_on(batch);
      validate(/*save=*/true);
    }
  }

  void train_one_pass() {
    for (const Batch& batch : batches(context_, "train")) train_on(batch);
    if (shape_.own_collective) machine_.own_all_gather({});
    validate(/*save=*/true);
  }

  void train_on(const Batch& batch) {
    if (batch.step % shape_.accumulation == 0) validate_if_due(Shape::Place::kBeforeStep);
    machine_.compute();
    require(model_->weight == batch.rows, "a batch has the wrong weight");
    std::ranges::copy(batch.ids.as<int64_t>(), std::back_inserter(model_->gradient));
    context_.note_gradient();
    if (shape_.log == Shape::Place::kBeforeStep) log(batch);
    if ((batch.step + 1) % shape_.accumulation != 0 && batch.step + 1 < shape_.train.steps())
      return;
    context_.sync_gradients();
    model_->state.weights.emplace_back();
    machine_.update();
    model_->state.weights.back() = model_->gradient;
    mix_into(model_->state.shard, model_->columns, model_->gradient.back());
    context_.commit();
    if (shape_.edits_after_step) mix_into(model_->state.shard, model_->columns, -1);
    machine_.note_steps(context_.steps());
    ++model_->state.scheduled_steps;
    if (shape_.log == Shape::Place::kAfterStep) log(batch);
    validate_if_due(Shape::Place::kAfterStep);
  }

  void log(const Batch& batch) {
    const std::span<int64_t> ids = batch.ids.as<int64_t>();
    const double sum = std::accumulate(ids.begin(), ids.end(), 0.0);
    context_.log("mean_row", sum / static_cast<double>(batch.rows));
  }

  void validate_if_due(Shape::Place place) {
    if (shape_.validation == place && context_.steps() % kValidationPeriod == 2)
      validate(shape_.validation_saves);
  }

  void validate(bool save) {
    double sum = 0;
    for (const Batch& batch : batches(context_, "test")) {
      for (const int64_t id : batch.ids.as<int64_t>())
        sum += static_cast<double>(1 + (id % shape_.test.rows));
    }
    machine_.compute();
    const ToyState& state = model_->state;
    context_.report({{"test_rows", context_.sum(sum)},
                     {"weights", int64_t{std::ssize(state.weights)}},
                     {"scheduled_steps", state.scheduled_steps}},
                    save);
  }

  void train_with_own_ddp() {
    ToyState& state = model_->state;
    if (const auto folder = context_.checkpoint())
      model_->load(RunFolder(*folder).read(Checkpoint::kAttachedFile).value());
    for ([[maybe_unused]] const int64_t epoch : epochs(context_, shape_.epochs)) {
      for (const Batch& batch : batches(context_, "train")) {
        machine_.compute();
        const std::span<int64_t> ids = batch.ids.as<int64_t>();
        state.weights.push_back(
            merged(machine_.own_all_gather(wire::encode(Rows(ids.begin(), ids.end())))));
        machine_.update();
        ++state.scheduled_steps;
        if (shape_.log != Shape::Place::kNowhere) log(batch);
      }
      std::optional<std::string> folder;
      if (context_.rank() == 0) {
        RunFolder(folder.emplace(machine_.scratch_folder()), {}, storage::Durability::kCached)
            .write(Checkpoint::kAttachedFile, wire::encode(state));
      }
      context_.report({{"scheduled_steps", state.scheduled_steps}}, /*save=*/true, folder);
    }
  }

  Context& context_;
  const Shape& shape_;
  Machine& machine_;
  std::shared_ptr<ToyModel> model_ = std::make_shared<ToyModel>();
};

}  // namespace

void require(bool kept, std::string_view otherwise) {
  if (!kept) throw std::logic_error(std::string(otherwise));
}

Shape Shape::draw(Random& random, int64_t scale) {
  const auto between = [&](int64_t min, int64_t max) {
    return min + static_cast<int64_t>(random.below(max - min + 1));
  };
  Shape shape;
  shape.train = {.rows = scale * between(20, 40),
                 .global_batch_size = scale * between(4, 9),
                 .lanes = between(1, 3)};
  shape.test = {.rows = scale * between(4, 9), .global_batch_size = scale * 5};
  shape.log = static_cast<Place>(between(0, 2));
  shape.attaches = between(0, 4) > 0;
  if (!shape.attaches) return shape;
  if (between(0, 1) == 0) shape.loop = static_cast<Loop>(between(1, 2));
  if (between(0, 2) == 0) shape.accumulation = between(2, 3);
  shape.validation = static_cast<Place>(between(0, 2));
  shape.validation_saves = between(0, 1) == 0;
  shape.own_collective = between(0, 2) == 0;
  shape.edits_after_step = between(0, 3) == 0;
  return shape;
}

int64_t Shape::steps() const {
  return epochs * divide_up(train.steps(), accumulation);
}

std::string Shape::describe() const {
  return fmt::format(
      "attaches {}, loop {}, {} rows in batches of {}, {} test rows, accumulation {}, log {}, "
      "validation {} (saves {}), own collective {}, sharded {} (edits {})",
      attaches, static_cast<int>(loop), train.rows, train.global_batch_size, test.rows,
      accumulation, static_cast<int>(log), static_cast<int>(validation), validation_saves,
      own_collective, sharded, edits_after_step);
}

bool Shape::plain() const {
  return attaches && loop == Loop::kEpochs && log != Place::kAfterStep &&
         validation != Place::kAfterStep;
}

std::string train_toy(Context& context, const Shape& shape, Machine& machine) {
  return ToyFunction(context, shape, machine).run();
}

std::string state_in_pieces(std::span<const SavedBuffer> buffers) {
  return wire::encode(read_pieces(buffers, kAllColumns));
}

std::string expected_state(const Shape& shape) {
  const int64_t step_rows = shape.accumulation * shape.train.global_batch_size;
  ToyState state{.scheduled_steps = shape.steps()};
  for (int64_t row = 0; row < shape.epochs * shape.train.rows; ++row) {
    if (row % shape.train.rows % step_rows == 0) state.weights.emplace_back();
    state.weights.back().push_back(row);
  }
  state.shard.resize(shape.sharded ? kMatrixRows * kMatrixColumns : 0);
  for (const Rows& rows : state.weights) {
    mix_into(state.shard, kAllColumns, rows.back());
    if (shape.edits_after_step) mix_into(state.shard, kAllColumns, -1);
  }
  return wire::encode(state);
}

}  // namespace headrace::train::simulation
