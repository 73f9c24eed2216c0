#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "dataset/bad_rows.h"
#include "formats/source.h"
#include "headrace/batch.h"
#include "headrace/value.h"

namespace headrace::dataset {

/// The rows that a transform is working on.
struct RowContext {
  std::span<const int64_t> ids;
  uint64_t seed;
  int64_t epoch;
  const formats::Source& source;  ///< To name a row in an error.
  const BufferPool& pool;
  BadRows& bad;

  /// If they are given, they key the rows' random draws in place of `ids`.
  std::span<const int64_t> draw_ids;

  [[nodiscard]] int64_t draw_id(int64_t row) const {
    return draw_ids.empty() ? ids[row] : draw_ids[row];
  }
  [[nodiscard]] int64_t size() const { return std::ssize(ids); }
  [[nodiscard]] std::string locate(int64_t row) const { return source.locate(ids[row]); }
};

/// Computes columns from other columns, row by row. Immutable and thread-safe.
class Transform {
 public:
  virtual ~Transform() = default;

  /// An output that nothing needs is null. An array column arrives with `values` to fill, and a
  /// ragged one arrives empty.
  virtual void apply(std::span<const Column* const> inputs, std::span<Column* const> outputs,
                     const RowContext& rows) const = 0;

  [[nodiscard]] virtual size_t output_count() const = 0;

  /// Whether it fills its inputs' nulls or passes them on. For any other they are bad rows.
  [[nodiscard]] virtual bool takes_nulls() const { return false; }

  [[nodiscard]] virtual bool finds_bad_rows() const { return false; }

  /// Whether it has one input and one output, and gives equal results for equal values without a
  /// warning or any other effect. It may then run on the entries of a dictionary.
  [[nodiscard]] virtual bool maps_values() const { return false; }

  /// How many threads should call it at once, if it waits for other processes.
  [[nodiscard]] virtual int64_t wanted_threads() const { return 0; }

  /// Whether it calls a user's function, which may take any time for a row.
  [[nodiscard]] virtual bool calls_function() const { return false; }

  /// If it reads files itself, this differs once one of them changes. It may ask storage about
  /// each.
  [[nodiscard]] virtual std::string files_identity() const { return {}; }

  /// Ends the idle processes that it has started. It starts others when it needs them.
  virtual void stop_processes() const {}
};

/// A transform with one output.
class ColumnTransform : public Transform {
 public:
  virtual void compute(std::span<const Column* const> inputs, Column& out,
                       const RowContext& rows) const = 0;

  void apply(std::span<const Column* const> inputs, std::span<Column* const> outputs,
             const RowContext& rows) const final {
    compute(inputs, *outputs.front(), rows);
  }
  [[nodiscard]] size_t output_count() const final { return 1; }
};

/// What a column inherits from all that it was computed from, also through a cache or a concat.
struct Lineage {
  /// Stands for the classes or vocabularies whose indices it holds. It is empty if there are none.
  std::string categories;

  /// The names of the classes that its numbers stand for, if they are known. Only a verb that keeps
  /// the numbers passes them on.
  std::shared_ptr<const std::vector<std::string>> classes;

  /// Those of the files' column, as long as it holds the same sort of values.
  formats::LogicalTypes logical_types;

  bool filled = false;  ///< Whether `fill_null` or `pad` has added values to those of the files.
  bool mapped = false;  ///< Whether a user's function may have given those indices a new meaning.
  bool unversioned = false;   ///< Whether a function without a version had a part in it.
  bool costly_cache = false;  ///< Whether a cache holds decoded images or a map's results for it.
  bool csv_text =
      false;  ///< Whether it is text of a CSV file, whose empty cells `fill_null` fills.

  /// Takes on the flags of `other`, but not its categories.
  void add_flags(const Lineage& other) {
    filled |= other.filled;
    mapped |= other.mapped;
    unversioned |= other.unversioned;
    costly_cache |= other.costly_cache;
    csv_text |= other.csv_text;
  }
};

/// One column of a plan: a column of the source, or a transform of other nodes.
struct Node {
  Field field;
  int64_t cell_bytes = 0;  ///< The mean size in a row; an estimate if ragged.
  std::string signature;   ///< Equal for nodes that compute the same from the same source.

  /// The `Source::value_width` of each value in a row; empty if none is known.
  std::vector<uint8_t> value_widths;

  /// For bytes that stand for a row of floats: how many of them each float takes.
  std::vector<uint8_t> narrowed_widths;

  std::shared_ptr<const std::vector<Value>> vocabulary;  ///< Of the `lookup` that made it.

  Lineage lineage;

  bool typeless = false;  ///< See `Source::typeless`.
  int source_column = -1;

  /// Nodes that share a transform also share its inputs, and it runs once for all of them.
  std::shared_ptr<const Transform> transform;
  std::vector<std::shared_ptr<const Node>> inputs;
  size_t output = 0;  ///< Which of the transform's outputs this is.

  bool random = false;  ///< Whether it differs from epoch to epoch.

  /// Whether it is computed after the shuffle, for each batch: random columns, and decoded images,
  /// which are far larger than their files.
  bool after_shuffle = false;
};

using NodePtr = std::shared_ptr<const Node>;

/// Completes a node whose field, transform and inputs are set. `arguments` is all else that its
/// values depend on.
///
/// Write `.lineage = Lineage{...}` and `.field = Field{...}`. If a later initializer throws, as a
/// transform's may, GCC 15 destroys the members of an aggregate in bare braces twice.
NodePtr derive(Node node, const std::string& arguments);

}  // namespace headrace::dataset
