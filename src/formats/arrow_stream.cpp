#include "formats/arrow_stream.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/io/memory.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "formats/arrow_hints.h"

namespace headrace {
namespace {

/// Blocks have a fixed number of rows, so that the order does not depend on the stream's batches.
constexpr int64_t kBlockRows = 65536;

void check(const arrow::Status& status) {
  if (!status.ok()) fail<DataError>("cannot read the Arrow data: {}", status.message());
}

template <typename T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

std::shared_ptr<arrow::Buffer> written(const arrow::Table& table) {
  const auto properties = parquet::WriterProperties::Builder()
                              .compression(arrow::Compression::UNCOMPRESSED)
                              ->disable_dictionary()
                              ->disable_write_page_index()
                              ->build();
  const auto sink =
      checked(arrow::io::BufferOutputStream::Create(4 * kKiB, arrow::system_memory_pool()));
  check(parquet::arrow::WriteTable(
      table, arrow::system_memory_pool(), sink, kBlockRows, properties,
      parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  return checked(sink->Finish());
}

/// The column, or a stand-in that is listed as unsupported if Parquet has no place for its type.
std::shared_ptr<arrow::Table> with_storable(const std::shared_ptr<arrow::Table>& table,
                                            int column) {
  try {
    written(*checked(table->SelectColumns({column}))->Slice(0, 1));
    return table;
  } catch (const DataError&) {
    const auto& field = table->field(column);
    const auto note = arrow::key_value_metadata({kUnsupportedKey}, {field->type()->ToString()});
    const auto nulls = checked(arrow::MakeArrayOfNull(arrow::null(), table->num_rows()));
    return checked(table->SetColumn(column, arrow::field(field->name(), arrow::null(), note),
                                    std::make_shared<arrow::ChunkedArray>(nulls)));
  }
}

}  // namespace

Buffer parquet_of(ArrowArrayStream* stream) {
  std::shared_ptr<arrow::Table> table =
      checked(checked(arrow::ImportRecordBatchReader(stream))->ToTable());
  if (table->num_columns() == 0) fail<ArgumentError>("the Arrow data has no columns");
  for (int column = 0; column < table->num_columns(); ++column)
    table = with_storable(table, column);
  const std::shared_ptr<arrow::Buffer> file = written(*table);
  return {std::shared_ptr<std::byte>(file, reinterpret_cast<std::byte*>(file->mutable_data())),
          file->size()};
}

}  // namespace headrace
