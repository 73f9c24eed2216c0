#include "dataset/executor.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "core/column/cells.h"
#include "core/column/row_copy.h"
#include "dataset/gaps.h"

namespace headrace::dataset {
namespace {

constexpr int64_t kCellOverhead = sizeof(std::span<const std::byte>);

/// Equal for nodes that differ only in name, and so hold the same values.
using ValueKey = std::pair<const Transform*, int64_t>;

ValueKey value_key(const Node& node) {
  return {node.transform.get(),
          node.transform ? static_cast<int64_t>(node.output) : node.source_column};
}

NodePtr reasons_node() {
  return std::make_shared<Node>(
      Node{.field = Field{"(bad rows)", Kind::kString}, .signature = "reasons"});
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

void mark_bad_rows(const Column& reasons, const RowContext& rows) {
  for (int64_t row = 0; row < rows.size(); ++row) {
    const Cell reason = reasons.cells[row];
    if (!reason.empty()) rows.bad.add(row, std::string(text_of(reason)));
  }
}

void write_output(const Column& column, Column& output) {
  // Of two outputs with the same values, only one was written in place.
  Buffer values = output.values.data() != nullptr ? output.values : column.values;
  if (values.data() != column.values.data())
    std::ranges::copy(column.values.as<const std::byte>(), values.data());
  output = {std::move(values), column.cells, column.owners};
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

Executor Executor::keeping_nulls() const {
  Parts parts = parts_;
  parts.keeps_nulls = true;
  return Executor(std::move(parts));
}

Executor Executor::keeping_verbatim_nulls() const {
  Parts parts = parts_;
  parts.keeps_verbatim_nulls = true;
  return Executor(std::move(parts));
}

bool Executor::calls_function() const {
  return std::ranges::any_of(
      steps_, [](const Step& step) { return step.node->transform->calls_function(); });
}

std::string Executor::files_identity() const {
  std::string all;
  for (const Step& step : steps_) all += step.node->transform->files_identity();
  return all;
}

void Executor::stop_processes() const {
  for (const Step& step : steps_) step.node->transform->stop_processes();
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
  std::set<ValueKey> seen;
  std::vector<NodePtr> results;
  const std::function<void(const NodePtr&)> visit = [&](const NodePtr& node) {
    if (!seen.insert(value_key(*node)).second) return;
    working_bytes_ += node->cell_bytes + (node->field.ragged() ? kCellOverhead : 0);
    if (!node->transform || (parts_.after_shuffle_only && !node->after_shuffle)) {
      inputs_.push_back(node);
      return;
    }
    std::ranges::for_each(node->inputs, visit);
    results.push_back(node);
  };
  std::ranges::for_each(outputs_, visit);
  if (parts_.reads_reasons) visit(reasons_node());

  slots_ = inputs_;
  slots_.insert(slots_.end(), results.begin(), results.end());
  std::map<ValueKey, size_t> slot_of;
  for (const NodePtr& node : slots_) slot_of.emplace(value_key(*node), slot_of.size());
  std::map<const Transform*, size_t> step_of;
  for (const NodePtr& node : results) {
    const auto [entry, added] = step_of.emplace(node->transform.get(), steps_.size());
    if (added) {
      Step& step = steps_.emplace_back(Step{.node = node});
      for (const NodePtr& input : node->inputs)
        step.input_slots.push_back(slot_of.at(value_key(*input)));
      step.output_slots.resize(node->transform->output_count());
      // A function's rows are copied into its request and into its reply.
      if (node->transform->calls_function()) working_bytes_ += 2 * row_bytes_of(node->inputs);
    }
    steps_[entry->second].output_slots[node->output] = slot_of.at(value_key(*node));
  }
  output_of_slot_.assign(slots_.size(), -1);
  for (const NodePtr& output : outputs_) {
    const size_t slot = slot_of.at(value_key(*output));
    output_of_slot_[slot] = static_cast<int>(output_slots_.size());
    output_slots_.push_back(slot);
  }
  if (parts_.writes_reasons) outputs_.push_back(reasons_node());
  find_chains();
}

void Executor::find_chains() {
  std::vector<int> uses(slots_.size());
  std::vector<size_t> last_user(slots_.size());
  for (size_t step = 0; step < steps_.size(); ++step) {
    for (const size_t slot : steps_[step].input_slots) {
      ++uses[slot];
      last_user[slot] = step;
    }
  }
  for (size_t input = 0; input < inputs_.size(); ++input) {
    std::vector<size_t> steps;
    std::vector<NodePtr> nodes;
    for (size_t slot = input; uses[slot] == 1 && output_of_slot_[slot] < 0;) {
      const Step& step = steps_[last_user[slot]];
      if (!step.node->transform->maps_values()) break;
      steps.push_back(last_user[slot]);
      nodes.push_back(step.node);
      slot = step.output_slots.front().value();
    }
    for (; !nodes.empty() && nodes.back()->field.ragged(); nodes.pop_back()) steps.pop_back();
    if (steps.empty()) continue;
    const size_t result = steps_[steps.back()].output_slots.front().value();
    chains_.push_back({input, result, std::move(steps), DictionaryChain(std::move(nodes))});
  }
}

int64_t Executor::dictionary_bytes(const formats::Source& source) const {
  std::vector<int64_t> entry_bytes(inputs_.size());
  for (const Chain& chain : chains_) {
    if (inputs_[chain.input_slot]->field.shape.empty())
      entry_bytes[chain.input_slot] = slots_[chain.result_slot]->cell_bytes;
  }
  int64_t bytes = 0;
  for (size_t slot = 0; slot < inputs_.size(); ++slot)
    bytes += source.encoded_bytes(inputs_[slot]->source_column, entry_bytes[slot]);
  return bytes;
}

std::vector<int> Executor::source_columns() const {
  std::vector<int> columns;
  columns.reserve(inputs_.size());
  for (const NodePtr& input : inputs_) columns.push_back(input->source_column);
  return columns;
}

Buffer Executor::given_values(size_t slot, std::span<const Column> outputs) const {
  const int output = output_of_slot_[slot];
  return output >= 0 ? outputs[output].values : Buffer();
}

Column Executor::make_column(size_t slot, int64_t rows, std::span<const Column> outputs,
                             const BufferPool& pool) const {
  if (Buffer given = given_values(slot, outputs); given.data() != nullptr)
    return {std::move(given)};
  return allocate_column(slots_[slot]->field, rows, pool);
}

std::vector<Column> Executor::make_inputs(int64_t rows, std::span<const Column> outputs,
                                          const BufferPool& pool) const {
  // One allocation serves a table's many columns. They lie an odd number of cache lines apart, as
  // a power of two would put the same row of each in the same set of the CPU's cache.
  constexpr int64_t kLineBytes = 64;
  const auto pitch = [](int64_t bytes) { return (divide_up(bytes, kLineBytes) | 1) * kLineBytes; };
  std::vector<Column> columns;
  columns.reserve(slots_.size());
  std::vector<std::pair<size_t, int64_t>> sizes;
  int64_t total = 0;
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    const Field& field = inputs_[slot]->field;
    columns.push_back({given_values(slot, outputs)});
    if (field.ragged() || columns.back().values.data() != nullptr) continue;
    total += pitch(sizes.emplace_back(slot, rows * field.row_bytes()).second);
  }
  const Buffer all = sizes.empty() ? Buffer() : pool.allocate(total);
  int64_t offset = 0;
  for (const auto& [slot, bytes] : sizes)
    columns[slot].values = all.slice(std::exchange(offset, offset + pitch(bytes)), bytes);
  return columns;
}

Executor::Work Executor::start(std::vector<Column> inputs) const {
  inputs.resize(slots_.size());
  return {std::move(inputs), std::vector<bool>(steps_.size())};
}

Executor::Work Executor::read(formats::Scanner& scanner, std::span<const Column> outputs,
                              const RowContext& rows, bool by_dictionary) const {
  Work work = start(make_inputs(rows.size(), outputs, rows.pool));
  const std::span inputs(work.slots.data(), inputs_.size());
  if (!by_dictionary) {
    scanner.next(rows.size(), inputs);
    return work;
  }
  std::vector<formats::DictionaryColumn> encoded(inputs_.size());
  for (const Chain& chain : chains_) encoded[chain.input_slot].wanted = true;
  scanner.next_encoded(rows.size(), inputs, encoded);
  for (const Chain& chain : chains_) {
    const formats::DictionaryColumn& input = encoded[chain.input_slot];
    if (!input.dictionary) continue;
    Column& result = work.slots[chain.result_slot];
    result = make_column(chain.result_slot, rows.size(), outputs, rows.pool);
    if (chain.transforms.compute(input, result, rows)) {
      for (const size_t step : chain.steps) work.done[step] = true;
    } else {
      input.dictionary->decode(input.indices.as<const uint32_t>(), work.slots[chain.input_slot],
                               rows.pool);
    }
  }
  return work;
}

void Executor::run(std::vector<Column> inputs, std::span<Column> outputs,
                   const RowContext& rows) const {
  Work work = start(std::move(inputs));
  finish(work, outputs, rows);
}

void Executor::finish(Work& work, std::span<Column> outputs, const RowContext& rows) const {
  const size_t last_input = inputs_.size() - 1;
  if (parts_.reads_reasons) mark_bad_rows(work.slots[last_input], rows);
  std::vector<const Column*> arguments;
  std::vector<Column*> targets;
  for (size_t index = 0; index < steps_.size(); ++index) {
    if (work.done[index]) continue;
    const Step& step = steps_[index];
    arguments.clear();
    for (const size_t slot : step.input_slots) {
      const Column& column = work.slots[slot];
      if (!column.gaps.empty()) {
        report_gaps(column, *step.node->inputs[arguments.size()],
                    !step.node->transform->takes_nulls(), rows);
      }
      arguments.push_back(&column);
    }
    targets.clear();
    for (const std::optional<size_t>& slot : step.output_slots) {
      targets.push_back(slot ? &work.slots[*slot] : nullptr);
      if (slot) *targets.back() = make_column(*slot, rows.size(), outputs, rows.pool);
    }
    step.node->transform->apply(arguments, targets, rows);
  }
  for (size_t i = 0; i < output_slots_.size(); ++i) {
    const Column& column = work.slots[output_slots_[i]];
    const bool keeps_nulls =
        parts_.keeps_nulls || (parts_.keeps_verbatim_nulls && outputs_[i]->field.verbatim);
    if (!column.gaps.empty()) report_gaps(column, *outputs_[i], !keeps_nulls, rows);
    write_output(column, outputs[i]);
    if (keeps_nulls) {
      std::ranges::copy_if(column.gaps, std::back_inserter(outputs[i].gaps),
                           [&](const MissingValue& gap) { return !rows.bad.has(gap.row); });
    }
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
