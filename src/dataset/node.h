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

  [[nodiscard]] int64_t size() const { return std::ssize(ids); }
  [[nodiscard]] std::string locate(int64_t row) const { return source.locate(ids[row]); }
};

/// Computes one column from others, row by row. Immutable and thread-safe.
class Transform {
 public:
  virtual ~Transform() = default;

  /// An array column arrives with `values` to fill; a ragged one arrives empty.
  virtual void apply(std::span<const Column* const> inputs, Column& out,
                     const RowContext& rows) const = 0;

  /// Whether it fills its inputs' nulls or passes them on. For any other they are bad rows.
  [[nodiscard]] virtual bool takes_nulls() const { return false; }

  [[nodiscard]] virtual bool finds_bad_rows() const { return false; }

  /// How many threads should call it at once, if it waits for other processes.
  [[nodiscard]] virtual int64_t wanted_threads() const { return 0; }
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

  int source_column = -1;
  std::shared_ptr<const Node> cached_from;  ///< For a column of a `cache()`, what was stored.
  std::shared_ptr<const Transform> transform;
  std::vector<std::shared_ptr<const Node>> inputs;

  bool random = false;  ///< Whether it differs from epoch to epoch.

  /// Whether it is computed after the shuffle, for each batch: random columns, and decoded images,
  /// which are far larger than their files.
  bool after_shuffle = false;
};

using NodePtr = std::shared_ptr<const Node>;

/// Completes a node whose field, transform and inputs are set. `arguments` is all else that its
/// values depend on.
NodePtr derive(Node node, const std::string& arguments);

}  // namespace headrace::dataset
