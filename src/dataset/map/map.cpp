#include "dataset/map/map.h"

#include <algorithm>
#include <set>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/random.h"
#include "dataset/executor.h"
#include "dataset/map/call.h"
#include "dataset/map/process_pool.h"

namespace headrace::dataset {
namespace {

constexpr int64_t kMaxProcesses = 1024;

/// Calls the function for the rows that are not bad. Its column has two owners: the reply, and
/// which rows were sent.
class Call : public Transform {
 public:
  Call(const Schema& input, const recipe::Map& map, int64_t index)
      : call_(input, map.options.schema),
        function_(map.function.value),
        stream_(make_key(kMapStream, index)),
        wanted_threads_(map.processes.value_or(0)) {
    if (function_) return;
    processes_ = std::make_unique<MapProcessPool>(
        recipe::encode(
            recipe::MapSpec{input, map.options.schema, map.socket.value ? "" : map.payload}),
        std::max<int64_t>(map.processes.value_or(kMaxProcesses), 1), map.socket.value);
  }

  [[nodiscard]] const Schema& reply() const { return call_.reply(); }
  [[nodiscard]] bool finds_bad_rows() const override { return true; }
  [[nodiscard]] int64_t wanted_threads() const override { return wanted_threads_; }

  void apply(std::span<const Column* const> inputs, Column& out,
             const RowContext& rows) const override {
    const Column ids{rows.pool.allocate(8 * rows.size())};
    const Column seeds{rows.pool.allocate(8 * rows.size())};
    Buffer sent = rows.pool.allocate(8 * rows.size());
    int64_t count = 0;
    for (int64_t row = 0; row < rows.size(); ++row) {
      ids.values.as<int64_t>()[row] = rows.ids[row];
      seeds.values.as<uint64_t>()[row] = make_key(stream_, rows.seed, rows.epoch, rows.ids[row]);
      if (!rows.bad.has(row)) sent.as<int64_t>()[count++] = row;
    }
    sent = sent.slice(0, 8 * count);
    if (count == 0) return;
    std::vector<const Column*> columns(inputs.begin(), inputs.end());
    columns.insert(columns.end(), {&ids, &seeds});
    const Buffer request =
        serialize_columns(call_.request(), columns, sent.as<int64_t>(), rows.pool);
    out.owners = {function_ ? call_.answer(function_, request, rows.pool)
                            : processes_->call(request, rows.pool),
                  sent};
    const Column failures = view_columns(reply(), out.owners[0]).columns.back();
    for (int64_t i = 0; i < count; ++i) {
      if (failures.cells[i].empty()) continue;
      const int64_t row = sent.as<int64_t>()[i];
      rows.bad.add(row, fmt::format("the mapped function failed on {}: {}", rows.locate(row),
                                    text_of(failures.cells[i])));
    }
  }

 private:
  MapCall call_;
  BatchFunction function_;
  std::unique_ptr<MapProcessPool> processes_;
  uint64_t stream_;
  int64_t wanted_threads_;
};

/// One column of a `Call`'s reply.
class Result : public Transform {
 public:
  Result(std::shared_ptr<const Call> call, size_t column)
      : call_(std::move(call)), column_(column) {}

  void apply(std::span<const Column* const> inputs, Column& out,
             const RowContext& rows) const override {
    const Field& field = call_->reply()[column_];
    const int64_t width = field.ragged() ? 0 : field.row_bytes();
    if (field.ragged()) out.cells.resize(rows.size());
    if (!rows.bad.reasons().empty()) std::ranges::fill(out.values.as<std::byte>(), std::byte{0});
    if (inputs[0]->owners.empty()) return;
    const Column made = view_columns(call_->reply(), inputs[0]->owners[0]).columns[column_];
    out.owners = made.owners;
    const auto sent = inputs[0]->owners[1].as<int64_t>();
    for (int64_t i = 0; i < std::ssize(sent); ++i) {
      if (rows.bad.has(sent[i])) continue;
      if (field.ragged()) out.cells[sent[i]] = made.cells[i];
      std::copy_n(made.values.data() + (i * width), width, out.values.data() + (sent[i] * width));
    }
  }

 private:
  std::shared_ptr<const Call> call_;
  size_t column_;
};

void check(const Schema& input, const recipe::Map& map) {
  for (const Field& field : input) {
    if (field.kind != Kind::kUnsupported) continue;
    fail<ArgumentError>("map gets all columns, but '{}' is {}; leave it out with select()",
                        field.name, field.type_name());
  }
  if (map.processes && (*map.processes < 0 || *map.processes > kMaxProcesses)) {
    fail<ArgumentError>("processes must be from 0 to {}, not {}", kMaxProcesses, *map.processes);
  }
  if (map.options.schema.empty())
    fail<ArgumentError>("a mapped function must give at least one column");
  std::set<std::string> names;
  for (const Field& field : map.options.schema) {
    if (!names.insert(field.name).second || field.kind == Kind::kUnsupported ||
        field.row_values() < 1) {
      fail<ArgumentError>("a mapped function cannot give column '{}' twice, or as {}", field.name,
                          field.type_name());
    }
  }
}

}  // namespace

std::vector<NodePtr> map_nodes(const std::vector<NodePtr>& inputs, const recipe::Map& map,
                               int64_t index) {
  const Schema input = schema_of(inputs);
  check(input, map);
  const int64_t input_bytes = row_bytes_of(inputs);
  const auto call = std::make_shared<const Call>(input, map, index);
  const NodePtr reply = derive({.field = {.kind = Kind::kBytes},
                                .cell_bytes = 2 * input_bytes,
                                .transform = call,
                                .inputs = inputs,
                                .random = map.options.random,
                                .after_shuffle = true},
                               "map " + map.token);
  std::vector<NodePtr> nodes;
  for (const Field& field : map.options.schema) {
    const auto same =
        std::ranges::find(inputs, field, [](const NodePtr& node) { return node->field; });
    const int64_t growth = field.kind == Kind::kImage ? 6 : 1;
    nodes.push_back(
        derive({.field = field,
                .cell_bytes = same != inputs.end() ? (*same)->cell_bytes : growth * input_bytes,
                .transform = std::make_shared<Result>(call, nodes.size()),
                .inputs = {reply}},
               "result"));
  }
  return nodes;
}

}  // namespace headrace::dataset
