#include "formats/parquet/footer.h"

#include <parquet/exception.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/limits.h"
#include "core/thread/parallel_for.h"
#include "formats/lake/table_schema.h"
#include "formats/parquet/footer_outline.h"
#include "headrace/byte_size.h"

namespace headrace::formats {
namespace {

using parquet::Type;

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

void add_statistics(const parquet::ColumnChunkMetaData& stored, const ParquetColumn& column,
                    ParquetChunk& chunk) {
  const auto known = stored.is_stats_set() ? stored.encoded_statistics() : nullptr;
  chunk.may_have_nulls =
      column.value_level > 0 && !(known && known->has_null_count && known->null_count == 0);
  const size_t bytes = stored.type() == Type::INT32 ? 4 : 8;
  if ((stored.type() != Type::INT32 && stored.type() != Type::INT64) || column.list_depth > 0 ||
      column.decimal_scale >= 0 || !known || known->min().size() != bytes ||
      known->max().size() != bytes) {
    return;
  }
  const auto bound = [&](const std::string& text) -> int64_t {
    const std::byte* const data = cell_of(text).data();
    return bytes == 4 ? load_unaligned<int32_t>(data) : load_unaligned<int64_t>(data);
  };
  const int64_t least = bound(known->min());
  const int64_t most = bound(known->max());
  if (column.field.dtype >= DType::kUInt8 && (least < 0 || most < 0)) return;
  chunk.min_value = least;
  chunk.max_value = most;
  if (least >= 0 && column.field.time_type.empty()) {
    const auto bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(most)));
    chunk.value_width = static_cast<uint8_t>(std::clamp<int64_t>(divide_up(bits, 8), 1, 4));
  }
}

/// A reader holds one decompressed page and the dictionary.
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
  const int64_t offsets = chunk.type() == Type::BYTE_ARRAY ? dictionary / 2 : 0;
  const auto within_chunk = [&](int64_t size) {
    return static_cast<int32_t>(std::clamp<int64_t>(size, 0, std::min(bytes.size(), kGiB)));
  };
  return {.bytes = bytes,
          .levels = chunk.num_values(),
          .reader_bytes = page + dictionary + offsets + std::min(plain + kKiB, 20 * kKiB),
          .dictionary_bytes = within_chunk(stored_dictionary),
          .page_bytes = within_chunk(stored_page),
          .codec = chunk.compression()};
}

ParquetChunk chunk_for(const parquet::ColumnChunkMetaData& chunk, const ParquetColumn& column,
                       int64_t rows, const storage::FileInfo& info, bool padded) {
  if (static_cast<Physical>(chunk.type()) != column.physical) {
    throw parquet::ParquetException("a column's type is not the schema's");
  }
  int64_t start = chunk.data_page_offset();
  if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0) {
    start = std::min(start, chunk.dictionary_page_offset());
  }
  const int64_t size = chunk.total_compressed_size();
  if (!chunk.file_path().empty()) throw parquet::ParquetException("its data is in other files");
  if (start < 0 || size < 0 || start > info.size || size > info.size - start) {
    throw parquet::ParquetException("a column lies outside the file");
  }
  if (column.list_depth > 0 ? chunk.num_values() < rows : chunk.num_values() != rows) {
    throw parquet::ParquetException("a column and its row group differ in length");
  }
  // parquet-mr before 1.2.9 left the dictionary page's header out of the size.
  ParquetChunk measured =
      measure(chunk, {start, std::min(info.size, start + size + (padded ? 100 : 0))});
  add_statistics(chunk, column, measured);
  return measured;
}

Buffer footer_bytes(const storage::File& file, const storage::FileInfo& info) {
  constexpr int64_t kTrailer = 8;  // The footer's length, then "PAR1".
  const Buffer end = allocate_buffer(std::min(info.size, 32 * kKiB));
  const std::span<std::byte> tail = end.as<std::byte>();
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
  storage::check_range(info, info.size - kTrailer - length, length);
  if (length > kMaxIndexBytes)
    fail<DataError>("the footer of '{}' is over the limit of {}", info.path,
                    format_bytes(kMaxIndexBytes));
  if (length <= end.size() - kTrailer) return end.slice(end.size() - kTrailer - length, length);
  Buffer footer = allocate_buffer(length);
  file.read(info.size - kTrailer - length, footer.as<std::byte>());
  return footer;
}

std::shared_ptr<parquet::FileMetaData> parse_part(const FooterOutline& outline, int64_t index) {
  const std::vector<std::byte> part = outline.part(index);
  auto length = static_cast<uint32_t>(part.size());
  return parquet::FileMetaData::Make(part.data(), &length);
}

void add_row_groups(const parquet::FileMetaData& metadata, const storage::FileInfo& info,
                    ParquetFooter& footer) {
  using parquet::ApplicationVersion;
  const parquet::SchemaDescriptor& schema = *metadata.schema();
  const ApplicationVersion& writer = metadata.writer_version();
  const bool padded = writer.VersionLt(ApplicationVersion::PARQUET_816_FIXED_VERSION());
  footer.always_compressed =
      writer.VersionLt(ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
  std::vector<const ParquetColumn*> column_of_leaf(schema.num_columns());
  for (const ParquetColumn& column : *footer.columns) {
    if (column.field.kind == Kind::kUnsupported) continue;
    for (const ParquetColumn& part : column.parts()) column_of_leaf.at(part.leaf) = &part;
  }
  for (int index = 0; index < metadata.num_row_groups(); ++index) {
    const auto group = metadata.RowGroup(index);
    const int64_t rows = group->num_rows();
    if (rows == 0) continue;
    if (rows < 0 || rows > 1024 * kGiB) throw parquet::ParquetException("impossible row count");
    auto& chunks =
        footer.row_groups.emplace_back(rows, std::vector<ParquetChunk>(column_of_leaf.size()))
            .chunks;
    for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
      const auto chunk = group->ColumnChunk(leaf);
      const int64_t value_bytes = std::max<int64_t>(decoded_bytes(*chunk, *schema.Column(leaf)), 0);
      footer.value_bytes += value_bytes;
      if (column_of_leaf[leaf] == nullptr) continue;
      chunks[leaf] = chunk_for(*chunk, *column_of_leaf[leaf], rows, info, padded);
      chunks[leaf].value_bytes = value_bytes;
    }
  }
}

ParquetFooter summarise(const parquet::FileMetaData& metadata, const storage::FileInfo& info,
                        bool nested, const TableSchema* table) {
  const auto columns = std::make_shared<std::vector<ParquetColumn>>(
      parquet_columns(*metadata.schema(), metadata.key_value_metadata().get(), nested));
  if (table != nullptr) table->rename(metadata, info.path, *columns);
  ParquetFooter footer{.columns = columns};
  add_row_groups(metadata, info, footer);
  return footer;
}

}  // namespace

ParquetFooter read_parquet_footer(const storage::File& file, const storage::FileInfo& info,
                                  bool nested, const TableSchema* table, int threads) {
  const Buffer bytes = footer_bytes(file, info);
  const FooterOutline outline(bytes.as<const std::byte>());
  if (outline.too_deep()) {
    fail<DataError>("the schema of '{}' nests over the limit of {} levels", info.path, kMaxNesting);
  }
  try {
    ParquetFooter footer = summarise(*parse_part(outline, 0), info, nested, table);
    std::vector<ParquetFooter> rest(outline.parts() - 1, {.columns = footer.columns});
    parallel_for(std::ssize(rest), threads, [&](int64_t index, int /*worker*/) {
      add_row_groups(*parse_part(outline, index + 1), info, rest[index]);
    });
    for (ParquetFooter& part : rest) {
      std::ranges::move(part.row_groups, std::back_inserter(footer.row_groups));
      footer.value_bytes += part.value_bytes;
    }
    return footer;
  } catch (const parquet::ParquetException& error) {
    fail<DataError>("'{}' has a damaged Parquet footer ({}); write the file again", info.path,
                    error.what());
  }
}

}  // namespace headrace::formats
