#include <algorithm>
#include <set>

#include "core/column/cells.h"
#include "core/column/row_copy.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/random.h"
#include "dataset/executor.h"
#include "dataset/map/call.h"
#include "dataset/verbs/map.h"

namespace headrace::dataset {
namespace {

constexpr int64_t kMaxProcesses = 1024;

/// Calls a user's function for the rows that are not bad.
class FunctionCall : public Transform {
 public:
  FunctionCall(const MapSpec& spec, const Map& map, int64_t index)
      : call_(spec),
        takes_nulls_(spec.takes_nulls),
        function_(map.function.value),
        processes_(map.pool.value),
        stream_(make_key(kMapStream, index)),
        wanted_threads_(map.processes.value_or(0)) {}

  [[nodiscard]] size_t output_count() const override { return call_.reply().size() - 1; }
  [[nodiscard]] bool takes_nulls() const override { return takes_nulls_; }
  [[nodiscard]] bool finds_bad_rows() const override { return true; }
  [[nodiscard]] bool calls_function() const override { return true; }
  [[nodiscard]] int64_t wanted_threads() const override { return wanted_threads_; }

  void stop_processes() const override {
    if (processes_) processes_->stop_idle();
  }

  void apply(std::span<const Column* const> inputs, std::span<Column* const> outputs,
             const RowContext& rows) const override {
    std::vector<int64_t> sent = consecutive(0, rows.size());
    std::erase_if(sent, [&](int64_t row) { return rows.bad.has(row); });
    const std::vector<Column> made =
        sent.empty() ? std::vector<Column>() : call(inputs, sent, rows);
    for (size_t i = 0; i < sent.size(); ++i) {
      const std::string_view failure = text_of(made.back().cells[i]);
      if (failure.empty()) continue;
      rows.bad.add(sent[i], fmt::format("the {} function failed on {}: {}",
                                        takes_nulls_ ? "filter's" : "mapped", rows.locate(sent[i]),
                                        failure));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] == nullptr) continue;
      Column& out = *outputs[i];
      const Field& field = call_.reply()[i];
      if (field.ragged()) out.cells.resize(rows.size());
      if (!sent.empty()) scatter_rows(made[i], field, sent, out);
      for (const auto& [row, reason] : rows.bad.reasons()) {
        if (field.ragged()) {
          out.cells[row] = {};
        } else {
          std::fill_n(out.values.data() + (row * field.row_bytes()), field.row_bytes(),
                      std::byte{0});
        }
      }
    }
  }

 private:
  /// Returns the columns of the reply.
  [[nodiscard]] std::vector<Column> call(std::span<const Column* const> inputs,
                                         std::span<const int64_t> sent,
                                         const RowContext& rows) const {
    std::vector<uint64_t> seeds(rows.size());
    std::ranges::transform(rows.ids, seeds.begin(), [&](int64_t id) {
      return make_key(stream_, rows.seed, rows.epoch, id);
    });
    const Buffer request = call_.make_request(inputs, rows.ids, seeds, sent, rows.pool);
    const Buffer reply = function_ ? call_.answer(function_, request, rows.pool)
                                   : processes_->call(request, rows.pool);
    return view_columns(call_.reply(), reply).columns;
  }

  MapCall call_;
  bool takes_nulls_;
  BatchFunction function_;
  std::shared_ptr<MapProcessPool> processes_;
  uint64_t stream_;
  int64_t wanted_threads_;
};

void check_map(const Schema& input, const Map& map) {
  for (const Field& field : input) {
    if (field.kind != Kind::kUnsupported) continue;
    fail<ArgumentError>("the function gets all columns, but '{}' is {}; leave it out with select()",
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

std::vector<NodePtr> Map::nodes_over(const std::vector<NodePtr>& inputs, int64_t index,
                                     bool takes_nulls) {
  const MapSpec spec{schema_of(inputs), options.schema, socket.value ? "" : payload, takes_nulls};
  check_map(spec.input, *this);
  if (!function.value && !pool.value) {
    pool.value = std::make_shared<MapProcessPool>(
        to_cbor(to_json(spec)), std::max<int64_t>(processes.value_or(kMaxProcesses), 1),
        socket.value);
  }
  const auto call = std::make_shared<const FunctionCall>(spec, *this, index);
  // The function sees the names of its inputs, which their signatures leave out.
  const std::string arguments = Fingerprint()
                                    .add("map " + token)
                                    .add(index)
                                    .add(to_cbor(to_json(std::vector{spec.input, spec.output})))
                                    .hex();
  const int64_t input_bytes = row_bytes_of(inputs);
  std::vector<NodePtr> nodes;
  for (const Field& field : options.schema) {
    const auto same =
        std::ranges::find(inputs, field, [](const NodePtr& node) { return node->field; });
    const int64_t growth = field.kind == Kind::kImage ? 6 : 1;
    nodes.push_back(
        derive({.field = field,
                .cell_bytes = same != inputs.end() ? (*same)->cell_bytes : growth * input_bytes,
                .lineage = {.mapped = true, .unversioned = !options.version},
                .transform = call,
                .inputs = inputs,
                .output = nodes.size(),
                .random = options.random,
                .after_shuffle = true},
               arguments));
  }
  return nodes;
}

}  // namespace headrace::dataset
