#include <algorithm>
#include <array>
#include <set>

#include "core/column/cells.h"
#include "core/column/row_copy.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/random.h"
#include "dataset/executor.h"
#include "dataset/gaps.h"
#include "dataset/map/call.h"
#include "dataset/verbs/map.h"

namespace headrace::dataset {
namespace {

constexpr int64_t kMaxProcesses = 1024;

bool has_verbatim(const Schema& schema) {
  return std::ranges::any_of(schema, &Field::verbatim);
}

/// Adds the nulls that a `MapProgram` has listed for the rows that were `sent`.
void add_listed_nulls(const Column& nulls, std::span<const int64_t> sent,
                      std::span<Column* const> outputs, const BadRows& bad) {
  for (size_t i = 0; i < sent.size(); ++i) {
    if (bad.has(sent[i])) continue;
    using Pair = std::array<int64_t, 2>;
    for (size_t at = 0; at < nulls.cells[i].size(); at += sizeof(Pair)) {
      const auto [column, value] = load_unaligned<Pair>(&nulls.cells[i][at]);
      if (outputs[column] != nullptr) outputs[column]->gaps.push_back({sent[i], value});
    }
  }
}

/// Calls a user's function for the rows that are not bad.
class FunctionCall : public Transform {
 public:
  FunctionCall(const MapSpec& spec, const Map& map, int64_t index, std::vector<NodePtr> inputs,
               bool filters, std::string title)
      : call_(spec),
        inputs_(std::move(inputs)),
        outputs_(map.options.schema.size()),
        filters_(filters),
        title_(std::move(title)),
        takes_nulls_(spec.takes_nulls),
        function_(map.function.value),
        processes_(map.pool.value),
        stream_(make_key(kMapStream, index)),
        wanted_threads_(map.processes.value_or(0)) {}

  [[nodiscard]] size_t output_count() const override { return outputs_; }
  [[nodiscard]] bool takes_nulls() const override { return takes_nulls_; }
  [[nodiscard]] bool finds_bad_rows() const override { return true; }
  [[nodiscard]] bool calls_function() const override { return true; }
  [[nodiscard]] int64_t wanted_threads() const override { return wanted_threads_; }

  void stop_processes() const override {
    if (processes_) processes_->stop_idle();
  }

  void apply(std::span<const Column* const> inputs, std::span<Column* const> outputs,
             const RowContext& rows) const override {
    for (size_t i = 0; takes_nulls_ && !filters_ && i < inputs.size(); ++i) {
      if (!inputs_[i]->field.verbatim)
        report_gaps(*inputs[i], *inputs_[i], /*nulls_too=*/true, rows);
    }
    std::vector<int64_t> sent = consecutive(0, rows.size());
    std::erase_if(sent, [&](int64_t row) { return rows.bad.has(row); });
    const std::vector<Column> made =
        sent.empty() ? std::vector<Column>() : call(inputs, sent, rows);
    for (size_t i = 0; i < sent.size(); ++i) {
      const std::string_view failure = text_of(made.back().cells[i]);
      if (failure.empty()) continue;
      rows.bad.add(sent[i],
                   fmt::format("the {} failed on {}: {}", title_, rows.locate(sent[i]), failure));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] == nullptr) continue;
      const Field& field = call_.reply()[i];
      if (field.ragged()) outputs[i]->cells.resize(rows.size());
      if (!sent.empty()) scatter_rows(made[i], field, sent, *outputs[i]);
      clear_bad_rows(field, rows.bad, *outputs[i]);
    }
    if (made.size() > outputs_ + 1) add_listed_nulls(made[outputs_], sent, outputs, rows.bad);
  }

 private:
  static void clear_bad_rows(const Field& field, const BadRows& bad, Column& out) {
    for (const auto& [row, reason] : bad.reasons()) {
      if (field.ragged()) {
        out.cells[row] = {};
      } else {
        std::fill_n(out.values.data() + (row * field.row_bytes()), field.row_bytes(), std::byte{0});
      }
    }
  }

  /// Returns the columns of the reply.
  [[nodiscard]] std::vector<Column> call(std::span<const Column* const> inputs,
                                         std::span<const int64_t> sent,
                                         const RowContext& rows) const {
    std::vector<uint64_t> seeds(rows.size());
    for (int64_t row = 0; row < rows.size(); ++row)
      seeds[row] = make_key(stream_, rows.seed, rows.epoch, rows.draw_id(row));
    const Buffer request = call_.make_request(inputs, rows.ids, seeds, sent, rows.pool);
    const Buffer reply = function_ ? call_.answer(function_, request, rows.pool)
                                   : processes_->call(request, rows.pool);
    return view_columns(call_.reply(), reply).columns;
  }

  MapCall call_;
  std::vector<NodePtr> inputs_;
  size_t outputs_;
  bool filters_;  ///< A filter's function takes all nulls, and a map's only `verbatim` ones.
  std::string title_;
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

MapSpec spec_of(const Map& map, Schema input, bool takes_nulls) {
  MapSpec spec{std::move(input), map.options.schema, map.socket.value ? "" : map.payload,
               takes_nulls};
  if (map.function.value) return spec;
  spec.takes_nulls = takes_nulls || has_verbatim(spec.input);
  if (has_verbatim(spec.output)) spec.output.push_back({.kind = Kind::kBytes});
  return spec;
}

int64_t mapped_cell_bytes(const MapOptions& options, size_t column,
                          const std::vector<NodePtr>& inputs) {
  if (column < options.cell_bytes.size() && options.cell_bytes[column] > 0)
    return options.cell_bytes[column];
  const Field& field = options.schema[column];
  const auto same =
      std::ranges::find(inputs, field, [](const NodePtr& node) { return node->field; });
  const int64_t growth = field.kind == Kind::kImage ? 6 : 1;
  return same != inputs.end() ? (*same)->cell_bytes : growth * row_bytes_of(inputs);
}

}  // namespace

std::vector<NodePtr> Map::nodes_over(const std::vector<NodePtr>& inputs, int64_t index,
                                     bool takes_nulls, const std::string& title) {
  const MapSpec spec = spec_of(*this, schema_of(inputs), takes_nulls);
  check_map(spec.input, *this);
  if (!function.value && !pool.value) {
    pool.value = std::make_shared<MapProcessPool>(
        to_cbor(to_json(spec)), std::max<int64_t>(processes.value_or(kMaxProcesses), 1),
        socket.value);
  }
  const auto call =
      std::make_shared<const FunctionCall>(spec, *this, index, inputs, takes_nulls, title);
  // The function sees the names of its inputs, which their signatures leave out.
  const std::string arguments = Fingerprint()
                                    .add("map " + token)
                                    .add(index)
                                    .add(to_cbor(to_json(std::vector{spec.input, spec.output})))
                                    .hex();
  std::vector<NodePtr> nodes;
  for (const Field& field : options.schema) {
    nodes.push_back(derive({.field = field,
                            .cell_bytes = mapped_cell_bytes(options, nodes.size(), inputs),
                            .lineage = Lineage{.mapped = true, .unversioned = !options.version},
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
