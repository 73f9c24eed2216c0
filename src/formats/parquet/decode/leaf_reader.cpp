#include "formats/parquet/decode/leaf_reader.h"

#include <arrow/memory_pool.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/schema.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "formats/parquet/decode/chunk_stream.h"
#include "formats/parquet/decode/numeric_page_decoder.h"
#include "formats/parquet/decode/snappy_pages.h"

namespace headrace::formats {
namespace {

/// Arrow's default pool keeps freed memory, which would break the loader's memory budget.
arrow::MemoryPool* memory_pool() {
  return arrow::system_memory_pool();
}

parquet::ColumnDescriptor describe(const ParquetColumn& column) {
  const auto repetition =
      column.value_level > 0 ? parquet::Repetition::OPTIONAL : parquet::Repetition::REQUIRED;
  const auto node = parquet::schema::PrimitiveNode::Make(
      column.field.name, repetition, static_cast<parquet::Type::type>(column.physical),
      parquet::ConvertedType::NONE, column.type_length);
  return {node, column.value_level, column.list_depth};
}

template <typename Type>
class TypedLeaf : public LeafReader {
  using Value = typename Type::c_type;
  static constexpr bool kPointers =
      std::is_same_v<Value, parquet::ByteArray> || std::is_same_v<Value, parquet::FLBA>;
  static constexpr bool kWords = !kPointers && (sizeof(Value) == 4 || sizeof(Value) == 8);
  using Word = std::conditional_t<sizeof(Value) == 4, uint32_t, uint64_t>;

 public:
  TypedLeaf(const ChunkInput& input, int64_t first_level)
      : input_(input),
        descriptor_(describe(input.column)),
        first_level_(first_level),
        level_(first_level) {}
  TypedLeaf(const TypedLeaf&) = delete;
  TypedLeaf& operator=(const TypedLeaf&) = delete;
  ~TypedLeaf() override {
    if (input_.marks && page_.offset != 0) input_.marks->pages.add(page_);
  }

  void seek() override {
    try {
      if (!reader_ && !numbers_) start();
    } catch (const parquet::ParquetException& error) {
      input_.fail_damaged(level_, error.what());
    }
  }

  Run read(int64_t max_count, std::byte* values) override {
    seek();
    try {
      Run run;
      if (numbers_ready()) {
        run.levels = run.values = numbers_->read(max_count, values);
      } else if constexpr (kPointers) {
        pointers_.resize(std::max<size_t>(pointers_.size(), max_count));
        run = read_with_arrow(max_count, pointers_.data());
        std::transform(pointers_.begin(), pointers_.begin() + run.values,
                       reinterpret_cast<Cell*>(values),
                       [this](Value value) { return cell(value); });
      } else {
        run = read_with_arrow(max_count, reinterpret_cast<Value*>(values));
      }
      level_ += run.levels;
      return run;
    } catch (const parquet::ParquetException& error) {
      input_.fail_damaged(level_, error.what());
    }
  }

 private:
  void start() {
    const auto [first, nearest] =
        input_.marks ? input_.marks->pages.find(level_) : std::pair<ItemOffset, ItemOffset>();
    next_page_level_ = nearest.index;
    const auto stream = std::make_shared<ChunkStream>(
        input_.file, input_.chunk.bytes, Range{first.offset, nearest.offset}, input_.pool);
    parquet::ReaderProperties properties(memory_pool());
    properties.set_page_checksum_verification(true);
    const auto codec = static_cast<arrow::Compression::type>(input_.chunk.codec);
    const bool snappy = codec == arrow::Compression::SNAPPY;
    auto pages = parquet::PageReader::Open(stream, input_.chunk.levels - nearest.index,
                                           snappy ? arrow::Compression::UNCOMPRESSED : codec,
                                           properties, descriptor_, input_.always_compressed);
    pages->set_data_page_filter([this, &chunk = *stream](const parquet::DataPageStats& page) {
      return pass_over(chunk, page.num_values);
    });
    if (snappy) pages = with_snappy(std::move(pages), input_.pool);
    if (kWords && input_.column.list_depth == 0 && input_.column.value_level <= 1) {
      numbers_.emplace(std::move(pages), input_.column.value_level > 0, input_.pool);
      if (level_ > 0 && numbers_ready()) numbers_->skip(level_ - page_.index);
    } else {
      use_arrow(std::move(pages));
    }
    if (level_ > 0 && reader_ && reader_->HasNext()) reader_->Skip(level_ - page_.index);
  }

  void use_arrow(std::unique_ptr<parquet::PageReader> pages) {
    reader_ = std::static_pointer_cast<parquet::TypedColumnReader<Type>>(
        parquet::ColumnReader::Make(&descriptor_, std::move(pages), memory_pool()));
  }

  /// Whether `numbers_` has the next value. If not, `reader_` has it.
  bool numbers_ready() {
    if (numbers_ && !numbers_->ready()) {
      use_arrow(numbers_->hand_over());
      numbers_.reset();
    }
    return numbers_.has_value();
  }

  /// Arrow calls this with each data page's header. Returns whether to skip the page, because it
  /// lies before the first wanted level.
  bool pass_over(ChunkStream& stream, int64_t levels) {
    check_cancelled();
    page_ = {next_page_level_, stream.page_offset()};
    next_page_level_ += levels;
    // Arrow would take an empty page for the end of the chunk.
    const bool skip = levels == 0 || next_page_level_ <= first_level_;
    if (input_.marks &&
        (page_.index == 0 || (skip && page_.offset >= last_cached_offset_ + kMiB))) {
      input_.marks->pages.add(page_);
      last_cached_offset_ = page_.offset;
    }
    if (skip) stream.skip_page();
    return skip;
  }

  Run read_with_arrow(int64_t max_count, Value* values) {
    const ParquetColumn& column = input_.column;
    definitions_.resize(std::max<size_t>(definitions_.size(), max_count));
    if (column.list_depth > 0) repetitions_.resize(definitions_.size());
    Run run{.definitions = definitions_.data(), .repetitions = repetitions_.data()};
    run.levels = reader_->ReadBatch(max_count, definitions_.data(), repetitions_.data(), values,
                                    &run.values);
    if (run.levels == 0) throw parquet::ParquetException("its pages end early");
    if (run.values != run.levels &&
        run.values !=
            std::count(run.definitions, run.definitions + run.levels, column.value_level)) {
      throw parquet::ParquetException("a page has too few values");
    }
    return run;
  }

  [[nodiscard]] Cell cell(parquet::ByteArray value) const {
    return std::as_bytes(std::span(value.ptr, value.len));
  }
  [[nodiscard]] Cell cell(parquet::FLBA value) const {
    return std::as_bytes(std::span(value.ptr, input_.column.type_length));
  }

  const ChunkInput& input_;
  parquet::ColumnDescriptor descriptor_;
  std::optional<NumericPageDecoder<Word>> numbers_;
  std::shared_ptr<parquet::TypedColumnReader<Type>> reader_;
  int64_t first_level_;
  int64_t level_;
  ItemOffset page_;
  int64_t next_page_level_ = 0;
  int64_t last_cached_offset_ = 0;
  std::vector<int16_t> definitions_;
  std::vector<int16_t> repetitions_;
  std::vector<Value> pointers_;
};

}  // namespace

void ChunkInput::fail_damaged(int64_t level, std::string_view how) const {
  const int64_t levels_per_row = std::max<int64_t>(chunk.levels / group_rows, 1);
  fail<DataError>("'{}' is damaged in column '{}', near row {} ({}); write the file again", path,
                  column.field.name, group_start + std::min(level / levels_per_row, group_rows - 1),
                  how);
}

int64_t LeafReader::value_bytes(Physical physical) {
  if (physical == Physical::kBytes || physical == Physical::kFixed) return sizeof(Cell);
  return parquet::GetTypeByteSize(static_cast<parquet::Type::type>(physical));
}

std::unique_ptr<LeafReader> LeafReader::open(const ChunkInput& input, int64_t first_level) {
  switch (input.column.physical) {
    case Physical::kBool:
      return std::make_unique<TypedLeaf<parquet::BooleanType>>(input, first_level);
    case Physical::kInt32:
      return std::make_unique<TypedLeaf<parquet::Int32Type>>(input, first_level);
    case Physical::kInt64:
      return std::make_unique<TypedLeaf<parquet::Int64Type>>(input, first_level);
    case Physical::kInt96:
      return std::make_unique<TypedLeaf<parquet::Int96Type>>(input, first_level);
    case Physical::kFloat:
      return std::make_unique<TypedLeaf<parquet::FloatType>>(input, first_level);
    case Physical::kDouble:
      return std::make_unique<TypedLeaf<parquet::DoubleType>>(input, first_level);
    case Physical::kBytes:
      return std::make_unique<TypedLeaf<parquet::ByteArrayType>>(input, first_level);
    default:
      return std::make_unique<TypedLeaf<parquet::FLBAType>>(input, first_level);
  }
}

}  // namespace headrace::formats
