#include "dataset/program.h"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <unordered_set>

namespace headrace {

namespace {

constexpr int64_t kCellOverhead = sizeof(std::span<const std::byte>);

}  // namespace

Program Program::whole(std::vector<NodePtr> outputs) {
  return {std::move(outputs), false};
}

Program Program::late_part(std::vector<NodePtr> outputs) {
  return {std::move(outputs), true};
}

Program::Program(std::vector<NodePtr> outputs, bool late_only) : outputs_(std::move(outputs)) {
  std::unordered_set<const Node*> seen;
  const std::function<void(const NodePtr&)> visit = [&](const NodePtr& node) {
    if (!seen.insert(node.get()).second) return;
    working_bytes_ += node->cell_bytes + (node->field.ragged() ? kCellOverhead : 0);
    if (!node->transform || (late_only && !node->late)) {
      inputs_.push_back(node);
      return;
    }
    std::ranges::for_each(node->inputs, visit);
    steps_.push_back({node});
  };
  std::ranges::for_each(outputs_, visit);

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
}

std::vector<int> Program::source_columns() const {
  std::vector<int> columns;
  columns.reserve(inputs_.size());
  for (const NodePtr& input : inputs_) columns.push_back(input->source_column);
  return columns;
}

Column Program::make_column(size_t slot, const Field& field, int64_t rows,
                            std::span<const Column> outputs, const BufferPool& pool) const {
  if (field.ragged()) return {};
  const int output = output_of_slot_[slot];
  if (output >= 0 && outputs[output].values.data() != nullptr) return {outputs[output].values};
  return {pool.allocate(rows * field.row_bytes())};
}

std::vector<Column> Program::make_inputs(int64_t rows, std::span<const Column> outputs,
                                         const BufferPool& pool) const {
  std::vector<Column> columns;
  columns.reserve(inputs_.size());
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    columns.push_back(make_column(slot, inputs_[slot]->field, rows, outputs, pool));
  }
  return columns;
}

void Program::run(std::span<const Column> inputs, std::span<Column> outputs,
                  const RowContext& rows) const {
  std::vector<Column> results;
  results.reserve(steps_.size());
  const auto column_at = [&](size_t slot) -> const Column& {
    return slot < inputs.size() ? inputs[slot] : results[slot - inputs.size()];
  };
  std::vector<const Column*> arguments;
  for (const Step& step : steps_) {
    arguments.clear();
    for (const size_t slot : step.input_slots) arguments.push_back(&column_at(slot));
    results.push_back(make_column(inputs.size() + results.size(), step.node->field,
                                  std::ssize(rows.ids), outputs, rows.pool));
    step.node->transform->apply(arguments, results.back(), rows);
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = column_at(output_slots_[i]);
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

}  // namespace headrace
