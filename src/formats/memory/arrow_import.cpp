#include "formats/memory/arrow_import.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/compute/cast.h>
#include <arrow/io/memory.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include <list>

#include "core/arithmetic.h"
#include "core/column/cells.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "formats/arrow/plain_layouts.h"
#include "formats/parquet/arrow_metadata.h"

namespace headrace::formats {
namespace {

/// Blocks have a fixed number of rows, so that the order does not depend on the stream's batches.
constexpr int64_t kBlockRows = 65536;

void require_ok(const arrow::Status& status) {
  if (!status.ok()) fail<DataError>("cannot read the Arrow data: {}", status.message());
}

template <typename T>
T checked(arrow::Result<T> result) {
  require_ok(result.status());
  return std::move(result).ValueUnsafe();
}

/// A copy of an Arrow C schema without extension types. With `storable`, it is also without
/// dictionaries of string views, which Polars makes and Parquet's writer does not take.
class PlainSchema {
 public:
  PlainSchema(const ArrowSchema& schema, bool storable) : root_(copy(schema, storable)) {}

  std::shared_ptr<arrow::Schema> import() { return checked(arrow::ImportSchema(root_)); }

 private:
  struct Part {
    ArrowSchema schema;
    std::string metadata;
    std::vector<ArrowSchema*> children;
  };

  /// Finds the end of C-interface metadata, which is a count and then keys and values, each after
  /// its length.
  static std::string_view metadata_of(const char* start) {
    const auto number = [](const char* at) {
      return load_unaligned<int32_t>(reinterpret_cast<const std::byte*>(at));
    };
    const char* end = start + 4;
    for (int64_t texts = 2 * int64_t{number(start)}; texts > 0; --texts) end += 4 + number(end);
    return {start, end};
  }

  ArrowSchema* copy(const ArrowSchema& from, bool storable) {
    Part& part = parts_.emplace_back(Part{from});
    part.schema.release = [](ArrowSchema* self) { self->release = nullptr; };
    if (from.metadata != nullptr) {
      part.metadata = without_extension_types(std::string(metadata_of(from.metadata)));
      part.schema.metadata = part.metadata.data();
    }
    for (int64_t i = 0; i < from.n_children; ++i)
      part.children.push_back(copy(*from.children[i], storable));
    part.schema.children = part.children.data();
    if (from.dictionary != nullptr) {
      part.schema.dictionary = copy(*from.dictionary, storable);
      const std::string_view format = from.dictionary->format;
      if (storable && format.starts_with('v'))
        part.schema.dictionary->format = format == "vu" ? "U" : "Z";
    }
    return &part.schema;
  }

  std::list<Part> parts_;
  ArrowSchema* root_;
};

std::shared_ptr<arrow::Table> table_of(ArrowArrayStream* stream) {
  if (stream->release == nullptr) fail<ArgumentError>("the Arrow stream has been read already");
  const std::unique_ptr<ArrowArrayStream, void (*)(ArrowArrayStream*)> releasing(stream,
                                                                                 stream->release);
  const auto require_zero = [&](int code) {
    const char* const text = code != 0 ? stream->get_last_error(stream) : nullptr;
    if (code != 0)
      fail<DataError>("cannot read the Arrow data: {}",
                      text != nullptr ? text : "its source failed");
  };
  ArrowSchema given{};
  require_zero(stream->get_schema(stream, &given));
  const std::unique_ptr<ArrowSchema, void (*)(ArrowSchema*)> releasing_schema(&given,
                                                                              given.release);
  const auto schema = PlainSchema(given, /*storable=*/false).import();
  const auto storable = PlainSchema(given, /*storable=*/true).import();
  arrow::RecordBatchVector batches;
  while (true) {
    check_cancelled();
    ArrowArray batch{};
    require_zero(stream->get_next(stream, &batch));
    if (batch.release == nullptr)
      return checked(arrow::Table::FromRecordBatches(storable, batches));
    const auto rows = checked(arrow::ImportRecordBatch(&batch, schema));
    arrow::ArrayVector columns = rows->columns();
    for (int i = 0; i < rows->num_columns(); ++i) {
      const auto& type = storable->field(i)->type();
      if (!columns[i]->type()->Equals(type))
        columns[i] = checked(arrow::compute::Cast(*columns[i], type));
    }
    batches.push_back(arrow::RecordBatch::Make(storable, rows->num_rows(), columns));
  }
}

std::shared_ptr<arrow::Buffer> written(const arrow::Table& table) {
  const auto properties = parquet::WriterProperties::Builder()
                              .compression(arrow::Compression::UNCOMPRESSED)
                              ->disable_dictionary()
                              ->disable_write_page_index()
                              ->build();
  const auto sink =
      checked(arrow::io::BufferOutputStream::Create(4 * kKiB, arrow::system_memory_pool()));
  require_ok(parquet::arrow::WriteTable(
      table, arrow::system_memory_pool(), sink, kBlockRows, properties,
      parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  return checked(sink->Finish());
}

/// Parquet's writer cannot slice a struct or a list of string views, which is how Polars has them.
std::shared_ptr<arrow::Table> without_views(const std::shared_ptr<arrow::Table>& table,
                                            int column) {
  const auto plain = with_plain_layouts(table->field(column));
  // Arrow's cast of list views gives wrong lists, so they are left as they are.
  const bool list_views = table->field(column)->ToString().find("list_view<") != std::string::npos;
  if (list_views || plain->Equals(table->field(column))) return table;
  const arrow::Datum values = checked(arrow::compute::Cast(table->column(column), plain->type()));
  return checked(table->SetColumn(column, plain, values.chunked_array()));
}

bool is_storable(const arrow::Table& table, int column) {
  try {
    written(*checked(table.SelectColumns({column}))->Slice(0, 1));
    return true;
  } catch (const DataError&) {
    return false;
  }
}

/// Replaces `column` by a placeholder that is listed as unsupported.
std::shared_ptr<arrow::Table> with_placeholder(const arrow::Table& table, int column) {
  const auto nulls = checked(arrow::MakeArrayOfNull(arrow::null(), table.num_rows()));
  return checked(table.SetColumn(column, unsupported_placeholder(*table.field(column)),
                                 std::make_shared<arrow::ChunkedArray>(nulls)));
}

/// Returns `table` with `column` in a layout that Parquet can store, or null if there is none.
std::shared_ptr<arrow::Table> with_storable(const std::shared_ptr<arrow::Table>& table,
                                            int column) {
  try {
    const auto plain = without_views(table, column);
    return is_storable(*plain, column) ? plain : nullptr;
  } catch (const DataError&) {
    return nullptr;
  }
}

/// A cursor holds the hash of the file, so views are replaced only if they cannot be written.
std::shared_ptr<arrow::Buffer> written_somehow(std::shared_ptr<arrow::Table> table) {
  try {
    return written(*table);
  } catch (const DataError&) {
    for (int column = 0; column < table->num_columns(); ++column) {
      if (table->field(column)->type()->num_fields() > 0) table = without_views(table, column);
    }
    return written(*table);
  }
}

Buffer file_bytes(const std::shared_ptr<arrow::Buffer>& file) {
  return {std::shared_ptr<std::byte>(file, reinterpret_cast<std::byte*>(file->mutable_data())),
          file->size()};
}

}  // namespace

ImportedTable arrow_to_parquet(ArrowArrayStream* stream) {
  std::shared_ptr<arrow::Table> table = table_of(stream);
  if (table->num_columns() == 0) fail<ArgumentError>("the Arrow data has no columns");
  std::shared_ptr<arrow::Table> for_cursors = table;
  bool differs = false;
  for (int column = 0; column < table->num_columns(); ++column) {
    if (is_storable(*table, column)) continue;
    for_cursors = with_placeholder(*for_cursors, column);
    const auto plain = with_storable(table, column);
    table = plain ? plain : with_placeholder(*table, column);
    differs = differs || plain;
  }
  return {file_bytes(written_somehow(table)),
          differs ? file_bytes(written_somehow(for_cursors)) : Buffer()};
}

}  // namespace headrace::formats
