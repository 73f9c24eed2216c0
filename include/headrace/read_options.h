#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/fields.h"
#include "headrace/storage_options.h"
#include "headrace/value.h"

namespace headrace {

struct ParquetOptions {
  /// By default all of the first file's, and the partitions. A struct's name means all its fields.
  std::optional<std::vector<std::string>> columns;
  StorageOptions storage;
  Filters filters;

  /// Takes the columns of all files, with nulls where a file lacks one.
  bool union_by_name = false;

  /// Gives a struct, or a list of any depth, as one column of plain lists and maps.
  bool nested = false;
};
HEADRACE_FIELDS(ParquetOptions, columns, storage, filters, union_by_name, nested)

/// These mean what they do in `ParquetOptions`.
struct ArrowOptions {
  std::optional<std::vector<std::string>> columns;
  StorageOptions storage;
  bool union_by_name = false;
  bool nested = false;
};
HEADRACE_FIELDS(ArrowOptions, columns, storage, union_by_name, nested)

struct ImageFolderOptions {
  std::vector<std::string> classes;  ///< The folders to read, by label. By default all, sorted.
  StorageOptions storage;
};
HEADRACE_FIELDS(ImageFolderOptions, classes, storage)

struct IdxOptions {
  std::optional<std::string> labels;  ///< The file of the "label" column.
  StorageOptions storage;
};
HEADRACE_FIELDS(IdxOptions, labels, storage)

struct MdsOptions {
  std::optional<std::vector<std::string>> columns;  ///< By default, all of the first shard's.
  StorageOptions storage;

  /// The hash in the index, such as "sha1", that each shard must match before it is used. With
  /// "any", it is the quickest that the shard has.
  std::optional<std::string> validate_hash;
};
HEADRACE_FIELDS(MdsOptions, columns, storage, validate_hash)

struct WebDatasetOptions {
  /// By default "__key__" and every field. "jpg;png" takes whichever of the two a sample has.
  std::optional<std::vector<std::string>> columns;
  StorageOptions storage;
};
HEADRACE_FIELDS(WebDatasetOptions, columns, storage)

}  // namespace headrace
