#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <array>
#include <numeric>

#include "core/column/ragged_array.h"
#include "formats/parquet/source.h"
#include "fuzz/decoders.h"
#include "headrace/error.h"
#include "headrace/nested.h"
#include "storage/memory/file_system.h"

namespace headrace::fuzz {
namespace {

std::shared_ptr<parquet::SchemaDescriptor> schema_of_three_leaves() {
  using arrow::field;
  const auto item = arrow::struct_({field("b", arrow::int64()), field("m", list(arrow::int64()))});
  const arrow::Schema schema(
      {field("s", arrow::struct_({field("a", arrow::int64()), field("l", list(item))}))});
  std::shared_ptr<parquet::SchemaDescriptor> stored;
  PARQUET_THROW_NOT_OK(
      parquet::arrow::ToParquetSchema(&schema, *parquet::default_writer_properties(), &stored));
  return stored;
}

/// The writer does not check that the leaves agree, but for their number of rows.
std::shared_ptr<arrow::Buffer> file_with_levels(std::string_view input) {
  static const auto schema = schema_of_three_leaves();
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  const auto file = parquet::ParquetFileWriter::Open(
      sink, std::static_pointer_cast<parquet::schema::GroupNode>(schema->schema_root()));
  parquet::RowGroupWriter* const group = file->AppendRowGroup();
  for (int leaf = 0; leaf < schema->num_columns(); ++leaf) {
    const std::string_view levels = input.substr(0, input.find('\xff'));
    input.remove_prefix(std::min(levels.size() + 1, input.size()));
    const parquet::ColumnDescriptor& column = *schema->Column(leaf);
    std::vector<int16_t> repetitions;
    std::vector<int16_t> definitions;
    for (const uint8_t both :
         std::span(reinterpret_cast<const uint8_t*>(levels.data()), levels.size())) {
      repetitions.push_back(static_cast<int16_t>(both / 16 % (column.max_repetition_level() + 1)));
      definitions.push_back(static_cast<int16_t>(both % 16 % (column.max_definition_level() + 1)));
    }
    if (levels.empty() || repetitions[0] != 0) throw DataError("a leaf starts with no row");
    std::vector<int64_t> values(levels.size());
    std::iota(values.begin(), values.end(), 100'000 * leaf);
    dynamic_cast<parquet::Int64Writer&>(*group->NextColumn())
        .WriteBatch(std::ssize(levels), definitions.data(), repetitions.data(), values.data());
  }
  file->Close();
  return sink->Finish().ValueOrDie();
}

std::string arrows_text(const arrow::Array& array, int64_t index) {
  if (array.IsNull(index)) return "null ";
  if (const auto* numbers = dynamic_cast<const arrow::Int64Array*>(&array))
    return std::to_string(numbers->Value(index)) + " ";
  std::string text = "( ";
  if (const auto* lists = dynamic_cast<const arrow::ListArray*>(&array)) {
    for (int64_t i = lists->value_offset(index); i < lists->value_offset(index + 1); ++i)
      text += arrows_text(*lists->values(), i);
  } else {
    for (const auto& field : dynamic_cast<const arrow::StructArray&>(array).fields())
      text += arrows_text(*field, index);
  }
  return text + ") ";
}

/// Leaves out the keys.
std::string our_text(std::span<const std::byte> cell) {
  using enum NestedToken::Type;
  std::string text;
  NestedReader reader(cell);
  do {
    const NestedToken token = reader.next();
    if (token.type == kNull) text += "null ";
    if (token.type == kInt) text += std::to_string(token.integer) + " ";
    if (token.type == kList || token.type == kMap) text += "( ";
    if (token.type == kEnd) text += ") ";
  } while (!reader.at_end());
  return text;
}

/// Returns the last column that is shown, from the row `first` on.
Column last_column(const arrow::Buffer& file, bool nested, int64_t first) {
  const Buffer bytes = allocate_buffer(file.size());
  std::copy_n(file.data(), file.size(), bytes.as<uint8_t>().data());
  storage::Indexes indexes;
  const formats::SourcePtr source =
      formats::open_parquet(storage::memory_file_set(bytes, "table"), {.nested = nested}, indexes)
          .source;
  const formats::Manifest& manifest = source->manifest();
  const std::array columns = {
      static_cast<int>(manifest.schema.size() - manifest.hidden_columns - 1)};
  const BufferPool pool(0);
  Column out;
  first = std::min(first, manifest.rows() - 1);
  source->scan({first, manifest.rows()}, columns, pool)->next(manifest.rows() - first, {&out, 1});
  return out;
}

}  // namespace

void parquet_levels(std::string_view input) {
  std::shared_ptr<arrow::Buffer> file;
  try {
    file = file_with_levels(input);
  } catch (const parquet::ParquetException& error) {
    throw DataError(error.what());
  }
  const Column arrays = last_column(*file, /*nested=*/false, 1);
  for (const auto cell : arrays.cells) require(axes_in(cell) <= 2, "a row has up to two axes");
  const Column ours = last_column(*file, /*nested=*/true, 0);
  const auto reader = parquet::arrow::OpenFile(std::make_shared<arrow::io::BufferReader>(file),
                                               arrow::default_memory_pool())
                          .ValueOrDie();
  std::shared_ptr<arrow::ChunkedArray> theirs;
  require(reader->ReadColumn(0, &theirs).ok(), "Arrow takes the levels that we take");
  require(theirs->length() == std::ssize(ours.cells), "there are as many rows as Arrow finds");
  for (int64_t row = 0; row < theirs->length(); ++row)
    require(our_text(ours.cells[row]) == arrows_text(*theirs->chunk(0), row), "a row is Arrow's");
}

}  // namespace headrace::fuzz
