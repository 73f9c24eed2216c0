#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/image.h"
#include "headrace/schema.h"
#include "headrace/storage_options.h"

namespace headrace {

struct Plan;

/// An immutable plan: which files to read, and what to do to their rows. A cheap, thread-safe
/// handle. Verbs check their arguments at once, and throw ArgumentError; rows are read by a Loader.
class Dataset {
 public:
  explicit Dataset(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  [[nodiscard]] int64_t size() const;
  [[nodiscard]] Schema schema() const;

  /// The class names of `read_images`, by label. Empty for other readers.
  [[nodiscard]] const std::vector<std::string>& classes() const;

  /// Keeps these columns, in this order. Columns that nothing needs are never read.
  [[nodiscard]] Dataset select(const std::vector<std::string>& columns) const;

  /// Turns number columns into one [rows, k] column, flattening any that have a shape. Without
  /// `dtype` they must agree on one. They leave the schema, but later verbs can still name them.
  [[nodiscard]] Dataset stack(const std::string& name, const std::vector<std::string>& columns,
                              std::optional<DType> dtype = std::nullopt) const;

  /// Converts a column. Floats round to nearest, or towards zero into integers; a value that the
  /// new type cannot hold is a DataError when its row is read.
  [[nodiscard]] Dataset cast(const std::string& column, DType dtype) const;

  /// Runs `steps` on a column of image files, decoded images or uint8 pixel arrays.
  [[nodiscard]] Dataset decode_image(const std::string& column,
                                     const std::vector<image::Step>& steps = {}) const;

  /// So many copies of the rows, one after another, each with ids and random draws of its own.
  [[nodiscard]] Dataset repeat(int64_t times) const;

  /// The first `rows` rows, or all if there are fewer.
  [[nodiscard]] Dataset limit(int64_t rows) const;

  /// Computes the rows so far once, and keeps them in the host cache.
  [[nodiscard]] Dataset cache() const;

  /// The plan as bytes, for another process with the same Headrace. They hold the reader's
  /// `StorageOptions` as given, keys included, but nothing from the environment.
  [[nodiscard]] std::string serialize() const;

  /// Opens the files again. Throws DataError if they are no longer the same.
  static Dataset deserialize(std::string_view bytes);

  [[nodiscard]] const std::shared_ptr<const Plan>& plan() const { return plan_; }

 private:
  std::shared_ptr<const Plan> plan_;
};

struct ParquetOptions {
  std::optional<std::vector<std::string>> columns;  ///< By default, all of the first file's.
  StorageOptions storage;
};

/// Reads files, folders or globs, whatever the files' endings, in sorted order.
Dataset read_parquet(const std::vector<std::string>& paths, const ParquetOptions& options = {});

struct ImageFolderOptions {
  std::vector<std::string> classes;  ///< The folders to read, by label. By default all, sorted.
  StorageOptions storage;
};

/// Reads class folders of images, as columns "image" (encoded) and "label" (int64).
Dataset read_images(const std::string& root, const ImageFolderOptions& options = {});

struct IdxOptions {
  std::optional<std::string> labels;  ///< The file of the "label" column.
  StorageOptions storage;
};

/// Reads IDX files, plain or gzip, as columns "image" and "label" (int64, if it holds integers).
Dataset read_idx(const std::string& images, const IdxOptions& options = {});

}  // namespace headrace
