#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/batch.h"
#include "headrace/fields.h"

namespace headrace {

class Dataset;

/// Computes new columns for some rows, each row by itself, on any thread. `seeds` has one for each
/// row, which differs from epoch to epoch. Array columns arrive with `values` to fill; ragged ones
/// need their `cells`, and `owners` unless the cells point into `rows`. A `MissingValue` marks a
/// bad row.
using BatchFunction =
    std::function<void(const Batch& rows, std::span<const uint64_t> seeds, std::span<Column> out)>;

/// The same, for a batch of one row. Throwing a DataError marks it as bad.
using RowFunction = std::function<void(const Batch& row, uint64_t seed, std::span<Column> out)>;

struct MapOptions {
  Schema schema;       ///< Of the result, which replaces all columns.
  bool random = true;  ///< Whether the function draws from its seeds.

  /// Promises that the function gives the same result for the same row, and that any function with
  /// this version is this one. What is cached after it then serves other ranks and later programs.
  std::optional<std::string> version;

  /// For the memory budget: each ragged column's mean size in a row. Where that is 0 or left out,
  /// it is estimated from the function's input.
  std::vector<int64_t> cell_bytes;
};
HEADRACE_FIELDS(MapOptions, schema, random, version, cell_bytes)

/// Says whether a row is kept. The row's nulls are in its columns' `gaps`. It runs on any thread.
using RowPredicate = std::function<bool(const Batch& row)>;

struct FilterOptions {
  std::optional<std::vector<std::string>> columns;  ///< Those that a function gets; by default all.
  std::optional<std::string> version;               ///< As in `MapOptions`.
  bool skip_bad_rows =
      false;  ///< Leaves out rows that cannot be tested, which are else a DataError.
};
HEADRACE_FIELDS(FilterOptions, columns, version, skip_bad_rows)

/// The first rows that a `MapProgram` would get. They are those of `Dataset::head`, and also rows
/// whose only nulls are in `verbatim` columns.
std::vector<Batch> first_map_inputs(const Dataset& dataset, int64_t rows);

/// A function in another language, which processes of their own run.
///
/// It gets the nulls of `verbatim` columns as their `gaps`. If a map's schema has such columns, the
/// function gives one more column, which lists each row's nulls as pairs of int64: the column's
/// index, and the `MissingValue::value`.
struct MapProgram {
  std::string payload;  ///< What `serve_map` makes the function from. Empty if it cannot travel.
  std::optional<int64_t> processes;  ///< By default, one for each of the loader's threads.

  /// A socket that is being served already, to use instead of any process. The dataset closes it.
  int socket = -1;
};

/// Sets the command that starts such a process. It calls `serve_map(kMapSocket, ...)`.
void set_map_command(std::vector<std::string> command);

inline constexpr int kMapSocket = 3;

/// Answers on `socket` until the other end goes, and then closes it. What `load` or its function
/// throws reaches the loader's user.
void serve_map(int socket, const std::function<BatchFunction(const std::string& payload)>& load);

}  // namespace headrace
