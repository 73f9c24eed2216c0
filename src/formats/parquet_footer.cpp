#include "formats/parquet_footer.h"

#include <parquet/exception.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cstring>

#include "core/fail.h"

namespace headrace {
namespace {

using parquet::Type;

DType integer_dtype(const parquet::IntLogicalType& type) {
  switch (type.bit_width()) {
    case 8:
      return type.is_signed() ? DType::kInt8 : DType::kUInt8;
    case 16:
      return type.is_signed() ? DType::kInt16 : DType::kUInt16;
    case 32:
      return type.is_signed() ? DType::kInt32 : DType::kUInt32;
    default:
      return type.is_signed() ? DType::kInt64 : DType::kUInt64;
  }
}

Field unsupported(std::string stored_type) {
  return {.kind = Kind::kUnsupported, .stored_type = std::move(stored_type)};
}

Field field_for(const parquet::schema::PrimitiveNode& node) {
  const parquet::LogicalType& logical = *node.logical_type();
  if (logical.is_int()) {
    return {.dtype = integer_dtype(dynamic_cast<const parquet::IntLogicalType&>(logical))};
  }
  if (logical.is_float16()) return {.dtype = DType::kFloat16};
  if (logical.is_string() || logical.is_enum() || logical.is_JSON()) return {.kind = Kind::kString};
  if (!logical.is_none()) {
    const std::string name = logical.ToString();
    return unsupported(name.substr(0, name.find('(')));
  }
  switch (node.physical_type()) {
    case Type::BOOLEAN:
      return {.dtype = DType::kBool};
    case Type::INT32:
      return {.dtype = DType::kInt32};
    case Type::INT64:
      return {.dtype = DType::kInt64};
    case Type::FLOAT:
      return {.dtype = DType::kFloat32};
    case Type::DOUBLE:
      return {.dtype = DType::kFloat64};
    case Type::BYTE_ARRAY:
    case Type::FIXED_LEN_BYTE_ARRAY:
      return {.kind = Kind::kBytes};
    default:
      return unsupported("Timestamp");
  }
}

ParquetColumn column_for(const parquet::schema::Node& node) {
  ParquetColumn column;
  if (node.is_primitive() && !node.is_repeated()) {
    const auto& leaf = dynamic_cast<const parquet::schema::PrimitiveNode&>(node);
    column = {field_for(leaf), leaf.physical_type(), leaf.type_length(), leaf.is_optional()};
  } else if (node.logical_type()->is_map()) {
    column.field = unsupported("Map");
  } else {
    const bool list = node.is_repeated() || node.logical_type()->is_list();
    column.field = unsupported(list ? "List" : "Struct");
  }
  column.field.name = node.name();
  return column;
}

int64_t decoded_bytes(const parquet::ColumnChunkMetaData& chunk,
                      const parquet::ColumnDescriptor& leaf) {
  if (leaf.physical_type() == Type::BYTE_ARRAY) {
    const auto sizes = chunk.size_statistics();
    if (sizes && sizes->unencoded_byte_array_data_bytes) {
      return *sizes->unencoded_byte_array_data_bytes;
    }
    return chunk.total_uncompressed_size();
  }
  const bool fixed = leaf.physical_type() == Type::FIXED_LEN_BYTE_ARRAY;
  return chunk.num_values() *
         (fixed ? leaf.type_length() : parquet::GetTypeByteSize(leaf.physical_type()));
}

uint8_t value_width(const parquet::ColumnChunkMetaData& chunk) {
  const size_t bytes = chunk.type() == Type::INT32 ? 4 : 8;
  if (chunk.type() != Type::INT32 && chunk.type() != Type::INT64) return 4;
  const auto range = chunk.is_stats_set() ? chunk.encoded_statistics() : nullptr;
  if (!range || range->min().size() != bytes || range->max().size() != bytes) return 4;
  // The bounds are little-endian, and a negative one has no zero byte at the top.
  const auto used = [](const std::string& bound) { return bound.find_last_not_of('\0') + 1; };
  return static_cast<uint8_t>(
      std::clamp<size_t>(std::max(used(range->min()), used(range->max())), 1, 4));
}

/// A reader holds one page as stored, one decompressed, and the dictionary. Arrow's decompressors
/// and decoders also keep buffers that have grown to the dictionary's size; ours do not.
ParquetChunk measure(const parquet::ColumnChunkMetaData& chunk, Range bytes) {
  const int64_t plain = chunk.total_uncompressed_size();
  const double stored_share =
      static_cast<double>(bytes.size()) / static_cast<double>(std::max<int64_t>(plain, 1));
  int64_t pages = 0;
  for (const parquet::PageEncodingStats& stats : chunk.encoding_stats()) {
    if (stats.page_type != parquet::PageType::DICTIONARY_PAGE) pages += stats.count;
  }
  // Writers close a page at about 1 MiB, but may look only once in a hundred rows.
  const int64_t usual_page =
      std::max(kMiB, 100 * (plain / std::max<int64_t>(chunk.num_values(), 1)));
  const int64_t page = std::min(plain, pages > 0 ? 3 * (plain / pages) / 2 : usual_page);
  const int64_t stored_dictionary = std::max<int64_t>(chunk.data_page_offset() - bytes.begin, 0);
  const int64_t dictionary =
      std::min(plain, std::max(stored_dictionary, std::min(2 * stored_dictionary, 5 * kMiB / 4)));
  const auto stored_page = static_cast<int64_t>(static_cast<double>(page) * stored_share);
  const bool ours = chunk.compression() == arrow::Compression::SNAPPY &&
                    chunk.type() != Type::BYTE_ARRAY && chunk.type() != Type::FIXED_LEN_BYTE_ARRAY;
  const int64_t pages_held =
      ours ? stored_page + page
           : std::max(stored_page, stored_dictionary) + std::max(page, dictionary);
  const auto within_chunk = [&](int64_t size) {
    return static_cast<int32_t>(std::clamp<int64_t>(size, 0, std::min(bytes.size(), kGiB)));
  };
  return {.bytes = bytes,
          .reader_bytes = pages_held + dictionary + std::min(plain + kKiB, 32 * kKiB),
          .dictionary_bytes = within_chunk(stored_dictionary),
          .page_bytes = within_chunk(stored_page),
          .codec = chunk.compression(),
          .value_width = value_width(chunk)};
}

ParquetChunk chunk_for(const parquet::ColumnChunkMetaData& chunk, int64_t rows,
                       const FileInfo& info, bool padded) {
  int64_t start = chunk.data_page_offset();
  if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0) {
    start = std::min(start, chunk.dictionary_page_offset());
  }
  const int64_t size = chunk.total_compressed_size();
  if (!chunk.file_path().empty()) throw parquet::ParquetException("its data is in other files");
  if (start < 0 || size < 0 || start > info.size || size > info.size - start) {
    throw parquet::ParquetException("a column lies outside the file");
  }
  if (chunk.num_values() != rows) {
    throw parquet::ParquetException("a column and its row group differ in length");
  }
  // parquet-mr before 1.2.9 left the dictionary page's header out of the size.
  return measure(chunk, {start, std::min(info.size, start + size + (padded ? 100 : 0))});
}

std::vector<std::byte> footer_bytes(const File& file, const FileInfo& info) {
  constexpr int64_t kTrailer = 8;  // The footer's length, then "PAR1".
  std::vector<std::byte> tail(std::min(info.size, 32 * kKiB));
  file.read(info.size - std::ssize(tail), tail);
  const auto ends_with = [&](const char* magic) {
    return tail.size() > kTrailer && std::memcmp(&tail[tail.size() - 4], magic, 4) == 0;
  };
  if (ends_with("PARE")) fail<DataError>("'{}' is encrypted, which is not supported", info.path);
  if (!ends_with("PAR1")) {
    fail<DataError>(
        "'{}' is truncated, or is not a Parquet file: its {} bytes do not end in a Parquet footer. "
        "Write it again, or leave it out with a glob such as '*.parquet'",
        info.path, info.size);
  }
  uint32_t length = 0;
  std::memcpy(&length, &tail[tail.size() - kTrailer], sizeof length);
  check_range(info, info.size - kTrailer - length, length);
  tail.resize(tail.size() - kTrailer);
  if (length <= tail.size()) return {tail.end() - length, tail.end()};
  tail.resize(length);
  file.read(info.size - kTrailer - length, tail);
  return tail;
}

ParquetFooter summarise(const parquet::FileMetaData& metadata, const FileInfo& info) {
  using parquet::ApplicationVersion;
  const parquet::SchemaDescriptor& schema = *metadata.schema();
  const parquet::schema::GroupNode& root = *schema.group_node();
  auto columns = std::make_shared<std::vector<ParquetColumn>>();
  for (int i = 0; i < root.field_count(); ++i) columns->push_back(column_for(*root.field(i)));

  const ApplicationVersion& writer = metadata.writer_version();
  const bool padded = writer.VersionLt(ApplicationVersion::PARQUET_816_FIXED_VERSION());
  ParquetFooter footer{.columns = columns};
  footer.always_compressed =
      writer.VersionLt(ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
  std::vector<int> column_of_leaf(schema.num_columns());
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    column_of_leaf[leaf] = root.FieldIndex(*schema.GetColumnRoot(leaf));
  }
  for (int index = 0; index < metadata.num_row_groups(); ++index) {
    const auto group = metadata.RowGroup(index);
    const int64_t rows = group->num_rows();
    if (rows == 0) continue;
    if (rows < 0 || rows > 1024 * kGiB) throw parquet::ParquetException("impossible row count");
    auto& chunks =
        footer.row_groups.emplace_back(rows, std::vector<ParquetChunk>(columns->size())).chunks;
    for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
      const auto chunk = group->ColumnChunk(leaf);
      const int64_t value_bytes = std::max<int64_t>(decoded_bytes(*chunk, *schema.Column(leaf)), 0);
      footer.value_bytes += value_bytes;
      const int column = column_of_leaf[leaf];
      if (columns->at(column).field.kind == Kind::kUnsupported) continue;
      chunks[column] = chunk_for(*chunk, rows, info, padded);
      chunks[column].value_bytes = value_bytes;
    }
  }
  return footer;
}

}  // namespace

ParquetFooter read_parquet_footer(const File& file, const FileInfo& info) {
  const std::vector<std::byte> bytes = footer_bytes(file, info);
  try {
    auto length = static_cast<uint32_t>(bytes.size());
    return summarise(*parquet::FileMetaData::Make(bytes.data(), &length), info);
  } catch (const parquet::ParquetException& error) {
    fail<DataError>("'{}' has a damaged Parquet footer ({}); write the file again", info.path,
                    error.what());
  }
}

}  // namespace headrace
