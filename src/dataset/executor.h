#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dataset/dictionary_chain.h"
#include "dataset/node.h"

namespace headrace::dataset {

/// The transforms that some columns need, in an order in which they can run. Immutable.
class Executor {
 public:
  /// From the source's columns.
  static Executor whole(std::vector<NodePtr> outputs);

  /// Only the transforms that run after the shuffle. Its inputs are what a shuffle should store.
  static Executor after_shuffle(std::vector<NodePtr> outputs);

  /// Rows that were found bad travel through a store or a shuffle with a column of their reasons.
  /// These give the executor such a column, as its last input or output.
  [[nodiscard]] Executor reading_reasons() const;
  [[nodiscard]] Executor writing_reasons() const;
  [[nodiscard]] bool writes_reasons() const { return parts_.writes_reasons; }

  /// Leaves the nulls of the outputs in their `gaps`. Otherwise a null makes its row bad.
  [[nodiscard]] Executor keeping_nulls() const;
  [[nodiscard]] Executor keeping_verbatim_nulls() const;  ///< Only in `Field::verbatim` outputs.

  [[nodiscard]] bool has_transforms() const { return !steps_.empty(); }

  /// Whether a step may, even if no input has a gap.
  [[nodiscard]] bool finds_bad_rows() const;

  /// See the methods of `Transform`.
  [[nodiscard]] int64_t wanted_threads() const;
  [[nodiscard]] bool calls_function() const;
  [[nodiscard]] std::string files_identity() const;
  void stop_processes() const;

  [[nodiscard]] const std::vector<NodePtr>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<NodePtr>& outputs() const { return outputs_; }

  /// For a `whole` executor, the index in the source of each input.
  [[nodiscard]] std::vector<int> source_columns() const;

  /// The mean size of a row over all inputs and results.
  [[nodiscard]] int64_t working_bytes() const { return working_bytes_; }

  /// The columns for a source to fill. An array output that is given `values` in `outputs` gets
  /// written there, by the source itself if it is also an input.
  [[nodiscard]] std::vector<Column> make_inputs(int64_t rows, std::span<const Column> outputs,
                                                const BufferPool& pool) const;

  /// Damaged values, and nulls that no step has filled, are added to the bad rows.
  void run(std::vector<Column> inputs, std::span<Column> outputs, const RowContext& rows) const;

  /// Some rows on their way through the steps.
  struct Work {
    std::vector<Column> slots;
    std::vector<bool> done;  ///< By step.
  };

  /// For a `whole` executor, these two do what `make_inputs` and `run` do, with the next rows of a
  /// scanner. With `by_dictionary`, steps that can run on the scanner's dictionaries do so in
  /// `read`.
  [[nodiscard]] Work read(formats::Scanner& scanner, std::span<const Column> outputs,
                          const RowContext& rows, bool by_dictionary) const;
  void finish(Work& work, std::span<Column> outputs, const RowContext& rows) const;

  /// The most memory that `by_dictionary` adds to one scanner of `source`.
  [[nodiscard]] int64_t dictionary_bytes(const formats::Source& source) const;

 private:
  struct Parts {
    std::vector<NodePtr> outputs;
    bool after_shuffle_only = false;
    bool reads_reasons = false;
    bool writes_reasons = false;
    bool keeps_nulls = false;
    bool keeps_verbatim_nulls = false;
  };
  explicit Executor(Parts parts);

  /// One call of a transform. A slot holds one column while the steps run.
  struct Step {
    NodePtr node;  ///< Any of the transform's nodes.
    std::vector<size_t> input_slots;
    std::vector<std::optional<size_t>> output_slots;
  };

  /// Steps that lead from an input to `result_slot`, where nothing else needs what lies between.
  struct Chain {
    size_t input_slot;
    size_t result_slot;
    std::vector<size_t> steps;
    DictionaryChain transforms;
  };

  void find_chains();
  [[nodiscard]] Work start(std::vector<Column> inputs) const;
  [[nodiscard]] Buffer given_values(size_t slot, std::span<const Column> outputs) const;

  /// An array column for `slot`, in its output's memory if that was given.
  [[nodiscard]] Column make_column(size_t slot, int64_t rows, std::span<const Column> outputs,
                                   const BufferPool& pool) const;

  Parts parts_;
  std::vector<NodePtr> inputs_;
  std::vector<NodePtr> outputs_;
  std::vector<Step> steps_;
  std::vector<Chain> chains_;
  std::vector<NodePtr> slots_;  ///< The inputs, and then the results of the steps.
  std::vector<size_t> output_slots_;
  std::vector<int> output_of_slot_;  ///< -1 for a slot that is no output.
  int64_t working_bytes_ = 0;
};

/// The fields of `nodes`, and the sum of their mean sizes.
Schema schema_of(std::span<const NodePtr> nodes);
int64_t row_bytes_of(std::span<const NodePtr> nodes);

}  // namespace headrace::dataset
