#include "dataset/executor.h"
#include "core/column/cells.h"
#include "dataset/ops/fill_null.h"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <unordered_set>

namespace headrace::dataset {
namespace {

constexpr int64_t kCellOverhead = sizeof(std::span<const std::byte>);

NodePtr reasons_node() {
  return std::make_shared<Node>(
      Node{.field = {"(bad rows)", Kind::kString}, .signature = "reasons"});
}

Column reasons_column(const RowContext& rows) {
  CellWriter cells(rows.pool);
  for (int64_t row = 0; row < rows.size(); ++row) {
    if (rows.bad.has(row)) cells.append(cell_of(rows.bad.reasons().at(row)));
    cells.close_cell();
  }
  Column column;
  cells.finish(column);
  return column;
}

}  // namespace

Executor Executor::whole(std::vector<NodePtr> outputs) {
  return Executor({std::move(outputs)});
}

Executor Executor::after_shuffle(std::vector<NodePtr> outputs) {
  return Executor({.outputs = std::move(outputs), .after_shuffle_only = true});
}

Executor Executor::reading_reasons() const {
  Parts parts = parts_;
  parts.reads_reasons = true;
  return Executor(std::move(parts));
}

Executor Executor::writing_reasons() const {
  Parts parts = parts_;
  parts.writes_reasons = true;
  return Executor(std::move(parts));
}

bool Executor::finds_bad_rows() const {
  return std::ranges::any_of(
      steps_, [](const Step& step) { return step.node->transform->finds_bad_rows(); });
}

int64_t Executor::wanted_threads() const {
  int64_t most = 0;
  for (const Step& step : steps_) most = std::max(most, step.node->transform->wanted_threads());
  return most;
}

Executor::Executor(Parts parts) : parts_(std::move(parts)), outputs_(parts_.outputs) {
  std::unordered_set<const Node*> seen;
  const std::function<void(const NodePtr&)> visit = [&](const NodePtr& node) {
    if (!seen.insert(node.get()).second) return;
    working_bytes_ += node->cell_bytes + (node->field.ragged() ? kCellOverhead : 0);
    if (!node->transform || (parts_.after_shuffle_only && !node->after_shuffle)) {
      inputs_.push_back(node);
      return;
    }
    std::ranges::for_each(node->inputs, visit);
    steps_.push_back({node});
  };
  std::ranges::for_each(outputs_, visit);
  if (parts_.reads_reasons) visit(reasons_node());

  std::unordered_map<const Node*, size_t> slots;
  for (const NodePtr& input : inputs_) slots.emplace(input.get(), slots.size());
  for (Step& step : steps_) {
    for (const NodePtr& input : step.node->inputs)
      step.input_slots.push_back(slots.at(input.get()));
    slots.emplace(step.node.get(), slots.size());
  }
  output_of_slot_.assign(slots.size(), -1);
  for (const NodePtr& output : outputs_) {
    output_of_slot_[slots.at(output.get())] = static_cast<int>(output_slots_.size());
    output_slots_.push_back(slots.at(output.get()));
  }
  if (parts_.writes_reasons) outputs_.push_back(reasons_node());
}

std::vector<int> Executor::source_columns() const {
  std::vector<int> columns;
  columns.reserve(inputs_.size());
  for (const NodePtr& input : inputs_) columns.push_back(input->source_column);
  return columns;
}

Column Executor::make_column(size_t slot, const Field& field, int64_t rows,
                             std::span<const Column> outputs, const BufferPool& pool) const {
  if (field.ragged()) return {};
  const int output = output_of_slot_[slot];
  if (output >= 0 && outputs[output].values.data() != nullptr) return {outputs[output].values};
  return {pool.allocate(rows * field.row_bytes())};
}

std::vector<Column> Executor::make_inputs(int64_t rows, std::span<const Column> outputs,
                                          const BufferPool& pool) const {
  std::vector<Column> columns;
  columns.reserve(inputs_.size());
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    columns.push_back(make_column(slot, inputs_[slot]->field, rows, outputs, pool));
  }
  return columns;
}

void Executor::run(std::span<const Column> inputs, std::span<Column> outputs,
                   const RowContext& rows) const {
  for (int64_t row = 0; parts_.reads_reasons && row < rows.size(); ++row) {
    const Cell reason = inputs.back().cells[row];
    if (!reason.empty()) rows.bad.add(row, std::string(text_of(reason)));
  }
  std::vector<Column> results;
  results.reserve(steps_.size());
  const auto column_at = [&](size_t slot) -> const Column& {
    return slot < inputs.size() ? inputs[slot] : results[slot - inputs.size()];
  };
  std::vector<const Column*> arguments;
  for (const Step& step : steps_) {
    arguments.clear();
    for (const size_t slot : step.input_slots) {
      const Column& column = column_at(slot);
      if (!column.gaps.empty()) {
        report_gaps(column, *step.node->inputs[arguments.size()],
                    !step.node->transform->takes_nulls(), rows);
      }
      arguments.push_back(&column);
    }
    results.push_back(make_column(inputs.size() + results.size(), step.node->field,
                                  std::ssize(rows.ids), outputs, rows.pool));
    step.node->transform->apply(arguments, results.back(), rows);
  }
  for (size_t i = 0; i < output_slots_.size(); ++i) {
    const Column& column = column_at(output_slots_[i]);
    if (!column.gaps.empty()) report_gaps(column, *outputs_[i], /*nulls_too=*/true, rows);
    outputs[i] = {column.values, column.cells, column.owners};
  }
  if (parts_.writes_reasons) outputs.back() = reasons_column(rows);
}

Schema schema_of(std::span<const NodePtr> nodes) {
  Schema schema;
  for (const NodePtr& node : nodes) schema.push_back(node->field);
  return schema;
}

int64_t row_bytes_of(std::span<const NodePtr> nodes) {
  int64_t bytes = 0;
  for (const NodePtr& node : nodes) bytes += node->cell_bytes;
  return bytes;
}

}  // namespace headrace::dataset
