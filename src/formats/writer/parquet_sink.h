#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "headrace/fields.h"
#include "storage/file_system.h"

struct ArrowArray;
struct ArrowSchema;

// A schema is passed as the bytes of Arrow's IPC format. No bytes stand for a schema that is not
// known yet.
namespace headrace::formats {

/// What the footer of a Parquet file says.
struct ParquetSummary {
  int64_t rows = 0;
  std::string schema;
  std::string note;  ///< The one that its sink was given. It is empty for any other file.
};
HEADRACE_FIELDS(ParquetSummary, rows, schema, note)

using CreateFile = std::function<std::unique_ptr<storage::FileWriter>()>;

/// Writes record batches to one Parquet file, whose schema is the widest of theirs.
class ParquetSink {
 public:
  /// The file's schema is at least as wide as `schema`. `note` is kept in its footer.
  ParquetSink(CreateFile create, std::string_view schema, std::string note);
  ~ParquetSink();
  ParquetSink(const ParquetSink&) = delete;
  ParquetSink& operator=(const ParquetSink&) = delete;

  /// Copies a record batch of Arrow's C interface, and releases it. Throws DataError if no schema
  /// holds both it and the earlier ones.
  ///
  /// Returns false if the batch needs a wider schema than rows have already been encoded in. The
  /// sink is then empty, and has that schema for when the batches are given again.
  [[nodiscard]] bool add(ArrowSchema* schema, ArrowArray* batch);

  /// Makes the file appear. The sink must have had a schema or a batch.
  ParquetSummary commit();

 private:
  friend void widen_parquet(const storage::FileSystem& files, const storage::FileInfo& file,
                            std::string_view schema);
  class State;
  std::unique_ptr<State> state_;
};

/// Returns the narrowest schema that holds the values of both, with the columns in the order of the
/// first. Throws a DataError that names the column, if there is none.
std::string widest_schema(std::string_view first, std::string_view second);

bool same_schema(std::string_view first, std::string_view second);

/// Reads the footer. Throws DataError if the file is not Parquet.
ParquetSummary summarize_parquet(const storage::FileSystem& files, const storage::FileInfo& file);

/// Replaces a sink's file by one with the same rows and note in a wider schema.
void widen_parquet(const storage::FileSystem& files, const storage::FileInfo& file,
                   std::string_view schema);

}  // namespace headrace::formats
