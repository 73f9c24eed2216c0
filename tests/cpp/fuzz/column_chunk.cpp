#include <arrow/io/memory.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/schema.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "core/fingerprint.h"
#include "core/random.h"
#include "formats/parquet/decode/leaf_reader.h"
#include "fuzz/decoders.h"
#include "headrace/error.h"
#include "storage/memory/file_system.h"

namespace headrace::fuzz {
namespace {

using formats::ChunkInput;
using formats::Physical;

constexpr int kFixedBytes = 3;

struct Level {
  int repetition = 0;
  int definition = 0;
  std::string value;  ///< Its bytes, if it has any.
};

template <typename Value>
std::string bytes_of_value(const Value& value) {
  if constexpr (std::is_same_v<Value, parquet::ByteArray>) {
    return {value.ptr, value.ptr + value.len};
  } else if constexpr (std::is_same_v<Value, parquet::FLBA>) {
    return {value.ptr, value.ptr + kFixedBytes};
  } else {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
}

template <typename Type>
void read_with_arrow(parquet::ColumnReader& untyped, int64_t count, std::vector<Level>& out) {
  constexpr int64_t kBatch = 64;
  auto& reader = static_cast<parquet::TypedColumnReader<Type>&>(untyped);
  std::array<typename Type::c_type, kBatch> values{};
  std::array<int16_t, kBatch> definitions{};
  std::array<int16_t, kBatch> repetitions{};
  while (std::ssize(out) < count) {
    int64_t found = 0;
    const int64_t levels =
        reader.ReadBatch(std::min(kBatch, count - std::ssize(out)), definitions.data(),
                         repetitions.data(), values.data(), &found);
    if (levels == 0) return;
    for (int64_t i = 0, next = 0; i < levels; ++i) {
      const bool present = definitions[i] == reader.descr()->max_definition_level();
      if (present && next == found) return;
      out.push_back(
          {repetitions[i], definitions[i], present ? bytes_of_value(values[next++]) : ""});
    }
  }
}

/// Returns the levels that Arrow's readers find before they fail.
std::vector<Level> arrows_levels(const ChunkInput& input, const Buffer& pages) {
  constexpr std::array kReaders = {
      read_with_arrow<parquet::BooleanType>,   read_with_arrow<parquet::Int32Type>,
      read_with_arrow<parquet::Int64Type>,     read_with_arrow<parquet::Int96Type>,
      read_with_arrow<parquet::FloatType>,     read_with_arrow<parquet::DoubleType>,
      read_with_arrow<parquet::ByteArrayType>, read_with_arrow<parquet::FLBAType>};
  const auto type = static_cast<parquet::Type::type>(input.column.physical);
  const parquet::ColumnDescriptor column(
      parquet::schema::PrimitiveNode::Make("x", parquet::Repetition::OPTIONAL, type,
                                           parquet::ConvertedType::NONE, kFixedBytes),
      input.column.value_level, input.column.list_depth);
  const auto stream = std::make_shared<arrow::io::BufferReader>(
      arrow::Buffer::Wrap(pages.as<uint8_t>().data(), pages.size()));
  const auto codec = static_cast<arrow::Compression::type>(input.chunk.codec);
  std::vector<Level> levels;
  try {
    const auto reader = parquet::ColumnReader::Make(
        &column, parquet::PageReader::Open(stream, input.chunk.levels, codec,
                                           parquet::default_reader_properties(), column));
    kReaders.at(type)(*reader, input.chunk.levels, levels);
  } catch (const parquet::ParquetException&) {
    return levels;
  }
  return levels;
}

/// Reads the next values. With the page's `dictionary`, it reads their indices and looks them up.
std::vector<std::string> our_values(formats::LeafReader& reader, Physical physical, int64_t count,
                                    const formats::DictionaryPage* dictionary) {
  const int64_t width = formats::decoded_value_bytes(physical);
  std::vector<std::byte> room(count * width);
  formats::PhysicalValues read{room.data()};
  if (dictionary != nullptr) {
    std::vector<uint32_t> indices(count);
    reader.read_indices(indices);
    dictionary->look_up(indices, room.data());
  } else {
    read = reader.read_values(count, room.data());
  }
  std::vector<std::string> values;
  values.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    const Cell value(read.data + (i * width), width);
    values.emplace_back(
        text_of(formats::decodes_to_cells(physical) ? load_unaligned<Cell>(value.data()) : value));
  }
  return values;
}

/// `values` is empty if they were skipped. `theirs` may end before the run does.
void compare_run(const formats::ParquetColumn& column, const formats::LevelRun& run,
                 std::span<const std::string> values, std::span<const Level> theirs) {
  int64_t next = 0;
  for (int64_t i = 0; i < std::min(run.levels, std::ssize(theirs)); ++i) {
    const int definition = run.values < run.levels ? run.definitions[i] : column.value_level;
    const int repetition = column.list_depth > 0 ? run.repetitions[i] : 0;
    require(definition == theirs[i].definition && repetition == theirs[i].repetition,
            "the levels are Arrow's");
    if (definition != column.value_level) continue;
    require(next < run.values, "a run counts its values");
    require(values.empty() || values[next] == theirs[i].value, "the values are Arrow's");
    ++next;
  }
}

/// Reads from `level` on in runs of odd sizes. With `skipping`, most values are skipped.
void compare_chunk(const ChunkInput& input, int64_t level, bool skipping,
                   std::span<const Level> theirs, Random& random) {
  formats::LeafReader reader(input, level);
  reader.expect_skipping(skipping);
  while (level < input.chunk.levels) {
    const int64_t most =
        std::min<int64_t>(input.chunk.levels - level, 1 + random.below(1U << random.below(12)));
    const auto dictionary = !skipping && random.below(2) == 0 ? reader.dictionary() : nullptr;
    const formats::LevelRun run = reader.read_levels(most);
    require(run.levels >= 1 && run.levels <= most,
            "a run has from one level to all that are asked");
    std::vector<std::string> values;
    if (skipping && random.below(3) > 0) {
      reader.skip_values(run.values);
    } else {
      values = our_values(reader, input.column.physical, run.values, dictionary.get());
    }
    compare_run(input.column, run, values, theirs.subspan(std::min(level, std::ssize(theirs))));
    level += run.levels;
  }
}

}  // namespace

void parquet_chunk(std::string_view input) {
  using Codec = arrow::Compression;
  constexpr std::array kCodecs = {Codec::UNCOMPRESSED, Codec::SNAPPY, Codec::ZSTD, Codec::GZIP};
  constexpr int64_t kMaxLevels = 16384;
  constexpr int64_t kHeadBytes = 4;
  if (std::ssize(input) < kHeadBytes) throw DataError("the input is too short");
  Random random(hash_bytes(cell_of(input)));
  const auto head = load_unaligned<std::array<uint8_t, kHeadBytes>>(cell_of(input).data());
  // The head stays in the file, as no chunk starts at offset 0.
  const Buffer file = allocate_buffer(std::ssize(input));
  std::ranges::copy(cell_of(input), file.data());

  formats::ParquetColumn column{.physical = static_cast<Physical>(head[0] % 8),
                                .type_length = kFixedBytes};
  column.field.kind = column.physical == Physical::kBytes ? Kind::kString : Kind::kArray;
  column.list_depth = (head[0] & 16) != 0 ? 1 : 0;
  column.value_level = static_cast<int16_t>((2 * column.list_depth) + ((head[0] & 8) != 0 ? 1 : 0));
  const formats::ParquetChunk chunk{
      .bytes = {kHeadBytes, file.size()},
      .levels = std::clamp<int64_t>(head[2] + (256 * head[3]), 1, kMaxLevels),
      .codec = kCodecs[head[0] / 32 % kCodecs.size()]};
  const std::string path = "chunk";
  ChunkInput chunk_input{.file = storage::memory_file(file, {path, file.size()}),
                         .path = path,
                         .column = column,
                         .field = column.field,
                         .chunk = chunk,
                         .remote = random.below(2) == 0,
                         .group_rows = chunk.levels,
                         .pool = BufferPool(0)};
  const std::vector<Level> theirs =
      arrows_levels(chunk_input, file.slice(kHeadBytes, chunk.bytes.size()));

  // Each pass may meet damage that the others pass over, so a refusal ends only its own pass. The
  // later ones start from the pages that the earlier ones marked.
  chunk_input.marks = std::make_shared<formats::PageOffsetCache>();
  chunk_input.shared = std::make_shared<formats::SharedPages>();
  const int64_t later = head[1] % chunk.levels;
  std::string refusal = std::ssize(theirs) < chunk.levels ? "Arrow refuses the chunk" : "";
  for (const auto& [first, skipping] :
       {std::pair(later, true), {0, false}, {later, false}, {chunk.levels - 1, true}}) {
    try {
      compare_chunk(chunk_input, first, skipping, theirs, random);
    } catch (const DataError& error) {
      if (refusal.empty()) refusal = error.what();
    }
  }
  if (!refusal.empty()) throw DataError(refusal);
}

}  // namespace headrace::fuzz
