#pragma once

#include <cstdint>
#include <map>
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

  /// The types of "key=value" folders by key, as `parse_type` takes them: {{"zip", "string"}}.
  std::map<std::string, std::string> partition_types;

  /// Gives a struct, or a list of any depth, as one column of plain lists and maps.
  bool nested = false;
};
HEADRACE_FIELDS(ParquetOptions, columns, storage, filters, union_by_name, partition_types, nested)

struct TextOptions {
  /// A name that iconv knows. By default the text is UTF-8, and other bytes refuse the file; with
  /// "utf-8" they make a bad row.
  std::optional<std::string> encoding;
  StorageOptions storage;
};
HEADRACE_FIELDS(TextOptions, encoding, storage)

struct CsvOptions {
  std::optional<std::vector<std::string>> columns;  ///< By default, those of all files.
  std::map<std::string, std::string> types;         ///< By column, as `parse_type` takes them.

  /// One character. By default it is the one of ',', ';', tab and '|' that splits the first rows.
  std::optional<std::string> separator;

  /// "." or ",". If it is given, the other of the two may group thousands.
  std::optional<std::string> decimal;

  std::vector<std::string> null_values;  ///< Cells that are nulls in any column, such as "?".
  int64_t skip_rows = 0;                 ///< The lines above the header.

  /// Whether the first line names the columns. By default it does, unless it looks like a row or a
  /// title, which is a DataError.
  std::optional<bool> header;

  /// If false, quotes are plain text. By default they enclose cells, but it is a DataError if they
  /// join lines of a tab-separated file that could each be a row.
  std::optional<bool> quoting;

  std::optional<std::string> encoding;  ///< As in `TextOptions`.
  StorageOptions storage;
};
HEADRACE_FIELDS(CsvOptions, columns, types, separator, decimal, null_values, skip_rows, header,
                quoting, encoding, storage)

struct JsonOptions {
  std::optional<std::vector<std::string>> columns;  ///< By default, the keys of all objects.
  std::map<std::string, std::string> types;         ///< By column, as `parse_type` takes them.
  std::optional<std::string> encoding;              ///< A name that iconv knows; by default UTF-8.
  StorageOptions storage;
};
HEADRACE_FIELDS(JsonOptions, columns, types, encoding, storage)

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
  bool paths = false;  ///< Adds the column "path".
};
HEADRACE_FIELDS(ImageFolderOptions, classes, storage, paths)

struct FilesOptions {
  StorageOptions storage;
};
HEADRACE_FIELDS(FilesOptions, storage)

struct LoadFilesOptions {
  /// The folder from which relative names start, and outside which no name may lead. Without it,
  /// they start from the current folder, and may lead anywhere.
  std::optional<std::string> root;
  std::optional<std::string> into;  ///< A new column. By default the bytes replace the names.
  StorageOptions storage;
};
HEADRACE_FIELDS(LoadFilesOptions, root, into, storage)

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
