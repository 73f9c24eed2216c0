#include "formats/parquet_column_reader.h"

#include <arrow/memory_pool.h>
#include <arrow/util/utf8.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/schema.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "core/cancellation.h"
#include "core/fail.h"
#include "formats/parquet_number_pages.h"
#include "formats/parquet_pages.h"
#include "formats/parquet_snappy.h"

namespace headrace {
namespace {

/// The default pool keeps freed memory, which a budget cannot afford.
arrow::MemoryPool* memory_pool() {
  return arrow::system_memory_pool();
}

parquet::ColumnDescriptor describe(const ParquetColumn& column) {
  const auto repetition =
      column.nullable ? parquet::Repetition::OPTIONAL : parquet::Repetition::REQUIRED;
  const auto node = parquet::schema::PrimitiveNode::Make(
      column.field.name, repetition, static_cast<parquet::Type::type>(column.physical_type),
      parquet::ConvertedType::NONE, column.type_length);
  return {node, column.nullable ? int16_t{1} : int16_t{0}, 0};
}

template <typename Physical>
class TypedReader : public ParquetColumnReader {
  using Value = typename Physical::c_type;
  static constexpr bool kPointers =
      std::is_same_v<Value, parquet::ByteArray> || std::is_same_v<Value, parquet::FLBA>;
  static constexpr bool kWords = !kPointers && sizeof(Value) >= 4;
  using Word = std::conditional_t<sizeof(Value) == 4, uint32_t, uint64_t>;

 public:
  explicit TypedReader(Input input)
      : input_(std::move(input)), descriptor_(describe(input_.column)), row_(input_.first_row) {}
  TypedReader(const TypedReader&) = delete;
  TypedReader& operator=(const TypedReader&) = delete;
  ~TypedReader() override {
    if (input_.marks && page_.offset != 0) input_.marks->add(page_);
  }

  void seek() override {
    try {
      if (!reader_ && !numbers_) start();
    } catch (const parquet::ParquetException& error) {
      fail_damaged(error);
    }
  }

  void read(int64_t rows, Column& out) override {
    seek();
    try {
      if constexpr (kPointers) {
        read_pointers(rows, out);
      } else {
        read_numbers(rows, out);
      }
    } catch (const parquet::ParquetException& error) {
      fail_damaged(error);
    }
  }

 private:
  [[noreturn]] void fail_damaged(const parquet::ParquetException& error) const {
    fail<DataError>("'{}' is damaged in column '{}', near row {} ({}); write the file again",
                    input_.path, input_.column.field.name, input_.group_start + row_, error.what());
  }

  void start() {
    const auto [first, nearest] =
        input_.marks ? input_.marks->find(row_) : std::pair<PageMark, PageMark>();
    next_page_row_ = nearest.row;
    const auto stream = std::make_shared<ChunkStream>(
        input_.file, input_.chunk.bytes, Range{first.offset, nearest.offset}, input_.pool);
    parquet::ReaderProperties properties(memory_pool());
    properties.set_page_checksum_verification(true);
    const auto codec = static_cast<arrow::Compression::type>(input_.chunk.codec);
    const bool snappy = codec == arrow::Compression::SNAPPY;
    auto pages = parquet::PageReader::Open(stream, input_.group_rows - nearest.row,
                                           snappy ? arrow::Compression::UNCOMPRESSED : codec,
                                           properties, descriptor_, input_.always_compressed);
    pages->set_data_page_filter([this, &chunk = *stream](const parquet::DataPageStats& page) {
      return pass_over(chunk, page.num_values);
    });
    if (snappy) pages = with_snappy(std::move(pages), input_.pool);
    if constexpr (kWords) {
      numbers_.emplace(std::move(pages), input_.column.nullable, input_.pool);
      if (row_ > 0 && numbers_ready()) numbers_->skip(row_ - page_.row);
    } else {
      use_arrow(std::move(pages));
    }
    if (row_ > 0 && reader_ && reader_->HasNext()) reader_->Skip(row_ - page_.row);
  }

  void use_arrow(std::unique_ptr<parquet::PageReader> pages) {
    reader_ = std::static_pointer_cast<parquet::TypedColumnReader<Physical>>(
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

  /// Sees each data page's header, and tells whether the page lies before the first wanted row.
  bool pass_over(ChunkStream& stream, int64_t rows) {
    check_cancelled();
    page_ = {next_page_row_, stream.page_offset()};
    next_page_row_ += rows;
    const bool skip = next_page_row_ <= input_.first_row;
    if (input_.marks && (page_.row == 0 || (skip && page_.offset >= last_mark_ + kMiB))) {
      input_.marks->add(page_);
      last_mark_ = page_.offset;
    }
    if (skip) stream.skip_page();
    return skip;
  }

  /// Reads up to the end of the current page, and returns how many values that gave.
  int64_t read_some(int64_t most, Value* values) {
    if (numbers_ready()) {
      const int64_t rows = numbers_->read(most, values);
      row_ += rows;
      return rows;
    }
    levels_.resize(std::max<size_t>(levels_.size(), most));
    int64_t present = 0;
    const int64_t rows = reader_->ReadBatch(most, levels_.data(), nullptr, values, &present);
    if (rows == 0) throw parquet::ParquetException("its pages end early");
    if (present != rows) {
      const auto null = std::find(levels_.begin(), levels_.begin() + rows, 0) - levels_.begin();
      if (null == rows) throw parquet::ParquetException("a page has too few values");
      fail<DataError>(
          "column '{}' is null in row {} of '{}'; fill the nulls, or leave the column "
          "out with select()",
          input_.column.field.name, input_.group_start + row_ + null, input_.path);
    }
    row_ += rows;
    return rows;
  }

  void read_numbers(int64_t rows, Column& out) {
    const int64_t width = size_of(input_.column.field.dtype);
    const bool narrow = width != sizeof(Value);
    if (narrow) staged_.resize(rows * sizeof(Value));
    auto* values = reinterpret_cast<Value*>(narrow ? staged_.data() : out.values.data());
    for (int64_t done = 0; done < rows;) done += read_some(rows - done, values + done);
    if constexpr (std::is_same_v<Value, int32_t>) {
      if (width == 1) std::copy_n(values, rows, out.values.as<uint8_t>().begin());
      if (width == 2) std::copy_n(values, rows, out.values.as<uint16_t>().begin());
    }
  }

  /// Values point into the page, so each batch of them is copied before the next is read.
  void read_pointers(int64_t rows, Column& out) {
    std::vector<Value> values(rows);
    std::vector<size_t> ends;
    ends.reserve(rows);
    staged_.clear();
    while (std::ssize(ends) < rows) {
      const int64_t count = read_some(rows - std::ssize(ends), values.data());
      for (const Value& value : std::span(values).first(count)) {
        const auto* data = reinterpret_cast<const std::byte*>(value.ptr);
        staged_.insert(staged_.end(), data, data + length_of(value));
        ends.push_back(staged_.size());
      }
    }
    if (!input_.column.field.ragged()) {
      if (std::ssize(staged_) != out.values.size()) throw parquet::ParquetException("wrong width");
      std::ranges::copy(staged_, out.values.data());
      return;
    }
    out = {};
    size_t begin = 0;
    for (const size_t end : ends) {
      out.cells.emplace_back(staged_.data() + begin, end - begin);
      begin = end;
    }
    if (input_.column.field.kind == Kind::kString) check_text(out);
  }

  void check_text(const Column& column) const {
    arrow::util::InitializeUTF8();
    const auto invalid =
        std::ranges::find_if_not(column.cells, [](std::span<const std::byte> cell) {
          return arrow::util::ValidateUTF8(reinterpret_cast<const uint8_t*>(cell.data()),
                                           std::ssize(cell));
        });
    if (invalid == column.cells.end()) return;
    fail<DataError>("column '{}' is not UTF-8 in row {} of '{}'; write it again as binary",
                    input_.column.field.name,
                    input_.group_start + row_ - (column.cells.end() - invalid), input_.path);
  }

  [[nodiscard]] size_t length_of(const parquet::ByteArray& value) const { return value.len; }
  [[nodiscard]] size_t length_of(const parquet::FLBA& /*value*/) const {
    return input_.column.type_length;
  }

  Input input_;
  parquet::ColumnDescriptor descriptor_;
  std::optional<NumberPages<Word>> numbers_;
  std::shared_ptr<parquet::TypedColumnReader<Physical>> reader_;
  int64_t row_;
  PageMark page_;
  int64_t next_page_row_ = 0;
  int64_t last_mark_ = 0;
  std::vector<int16_t> levels_;
  std::vector<std::byte> staged_;
};

}  // namespace

std::unique_ptr<ParquetColumnReader> ParquetColumnReader::open(Input input) {
  switch (input.column.physical_type) {
    case parquet::Type::BOOLEAN:
      return std::make_unique<TypedReader<parquet::BooleanType>>(std::move(input));
    case parquet::Type::INT32:
      return std::make_unique<TypedReader<parquet::Int32Type>>(std::move(input));
    case parquet::Type::INT64:
      return std::make_unique<TypedReader<parquet::Int64Type>>(std::move(input));
    case parquet::Type::FLOAT:
      return std::make_unique<TypedReader<parquet::FloatType>>(std::move(input));
    case parquet::Type::DOUBLE:
      return std::make_unique<TypedReader<parquet::DoubleType>>(std::move(input));
    case parquet::Type::BYTE_ARRAY:
      return std::make_unique<TypedReader<parquet::ByteArrayType>>(std::move(input));
    default:
      return std::make_unique<TypedReader<parquet::FLBAType>>(std::move(input));
  }
}

std::shared_ptr<PageMarks> make_page_marks() {
  return std::make_shared<PageMarks>();
}

}  // namespace headrace
