#include "formats/parquet/decode/value_decoder.h"

#include <arrow/memory_pool.h>
#include <parquet/encoding.h>
#include <parquet/exception.h>
#include <parquet/schema.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "core/column/row_copy.h"

namespace headrace::formats {
namespace {

[[noreturn]] void fail_too_few_values() {
  throw parquet::ParquetException("a page has too few values");
}

class PlainDecoder : public ValueDecoder {
 public:
  explicit PlainDecoder(const ParquetColumn& column)
      : physical_(column.physical),
        width_(physical_ == Physical::kFixed ? column.type_length
                                             : decoded_value_bytes(physical_)) {}

  void start(Buffer values, int64_t /*levels*/) override {
    page_ = std::move(values);
    rest_ = page_.as<const std::byte>();
  }

  const std::byte* read(int64_t count, std::byte* room) override {
    if (!decodes_to_cells(physical_)) return take(rest_, count * width_).data();
    const std::span cells(reinterpret_cast<Cell*>(room), count);
    if (physical_ == Physical::kBytes) {
      read_strings(cells);
    } else {
      for (Cell& cell : cells) cell = take(rest_, width_);
    }
    return room;
  }

  [[nodiscard]] Buffer owner() const override { return page_; }
  [[nodiscard]] Cell delimited() const override { return delimited_; }

 private:
  void read_strings(std::span<Cell> cells) {
    constexpr size_t kAheadBytes = 1024;  // The pages of many columns do not fit the CPU's cache.
    Cell rest = rest_;
    auto cell = cells.begin();
    uint32_t length_bits = 0;
    // Each length tells where the next one is, and so the CPU waits for them one by one. It need
    // not while they are equal, as those of identifiers are.
    if (!cells.empty() && std::ssize(rest) >= kStringLengthBytes) {
      length_bits = load_unaligned<uint32_t>(rest.data());
      const size_t stride = kStringLengthBytes + length_bits;
      for (; cell != cells.end() && stride <= rest.size() &&
             load_unaligned<uint32_t>(rest.data()) == length_bits;
           ++cell) {
        __builtin_prefetch(rest.data() + kAheadBytes);
        *cell = take(rest, stride).subspan(kStringLengthBytes);
      }
    }
    for (; cell != cells.end(); ++cell) {
      const auto length = load_unaligned<uint32_t>(take(rest, kStringLengthBytes).data());
      length_bits |= length;
      __builtin_prefetch(rest.data() + kAheadBytes);
      *cell = take(rest, length);
    }
    const bool ascii = (length_bits & 0x80808080) == 0;
    delimited_ = ascii ? rest_.first(rest_.size() - rest.size()) : Cell();
    rest_ = rest;
  }

  static Cell take(Cell& rest, size_t bytes) {
    if (bytes > rest.size()) fail_too_few_values();
    return std::exchange(rest, rest.subspan(bytes)).first(bytes);
  }

  Physical physical_;
  int64_t width_;
  Buffer page_;
  Cell rest_;
  Cell delimited_;
};

template <typename Type>
class ArrowDecoder : public ValueDecoder {
  using Value = typename Type::c_type;

 public:
  ArrowDecoder(const ParquetColumn& column, int encoding, BufferPool pool)
      : descriptor_(parquet::schema::PrimitiveNode::Make(
                        column.field.name, parquet::Repetition::OPTIONAL, Type::type_num,
                        parquet::ConvertedType::NONE, column.type_length),
                    1, 0),
        // Arrow's default pool keeps freed memory, which would break the loader's memory budget.
        decoder_(parquet::MakeTypedDecoder<Type>(static_cast<parquet::Encoding::type>(encoding),
                                                 &descriptor_, arrow::system_memory_pool())),
        pool_(std::move(pool)) {}

  void start(Buffer values, int64_t levels) override {
    page_ = std::move(values);
    decoder_->SetData(static_cast<int>(levels), page_.as<const uint8_t>().data(),
                      static_cast<int>(page_.size()));
  }

  const std::byte* read(int64_t count, std::byte* room) override {
    if constexpr (std::is_same_v<Value, parquet::ByteArray> ||
                  std::is_same_v<Value, parquet::FLBA>) {
      std::vector<Value> pointers(count);
      decode(pointers.data(), count);
      // The decoder's next call may overwrite what these point to.
      copies_.cells.resize(count);
      std::ranges::transform(pointers, copies_.cells.begin(),
                             [this](Value value) { return cell(value); });
      copy_cells(copies_, pool_);
      std::ranges::copy(copies_.cells, reinterpret_cast<Cell*>(room));
    } else {
      decode(reinterpret_cast<Value*>(room), count);
    }
    return room;
  }

  [[nodiscard]] Buffer owner() const override {
    return copies_.owners.empty() ? Buffer() : copies_.owners.front();
  }

 private:
  void decode(Value* out, int64_t count) {
    if (decoder_->Decode(out, static_cast<int>(count)) != count) fail_too_few_values();
  }

  [[nodiscard]] Cell cell(parquet::ByteArray value) const {
    return std::as_bytes(std::span(value.ptr, value.len));
  }
  [[nodiscard]] Cell cell(parquet::FLBA value) const {
    return std::as_bytes(std::span(value.ptr, descriptor_.type_length()));
  }

  parquet::ColumnDescriptor descriptor_;
  std::unique_ptr<typename parquet::EncodingTraits<Type>::Decoder> decoder_;
  BufferPool pool_;
  Buffer page_;
  Column copies_;
};

}  // namespace

int64_t decoded_value_bytes(Physical physical) {
  if (decodes_to_cells(physical)) return sizeof(Cell);
  return parquet::GetTypeByteSize(static_cast<parquet::Type::type>(physical));
}

std::unique_ptr<ValueDecoder> ValueDecoder::create(const ParquetColumn& column, int encoding,
                                                   const BufferPool& pool) {
  if (encoding == parquet::Encoding::PLAIN && column.physical != Physical::kBool)
    return std::make_unique<PlainDecoder>(column);
  if (encoding < 0 || encoding >= parquet::Encoding::UNDEFINED)
    throw parquet::ParquetException("a page has the unknown encoding ", encoding);
  switch (column.physical) {
    case Physical::kBool:
      return std::make_unique<ArrowDecoder<parquet::BooleanType>>(column, encoding, pool);
    case Physical::kInt32:
      return std::make_unique<ArrowDecoder<parquet::Int32Type>>(column, encoding, pool);
    case Physical::kInt64:
      return std::make_unique<ArrowDecoder<parquet::Int64Type>>(column, encoding, pool);
    case Physical::kInt96:
      return std::make_unique<ArrowDecoder<parquet::Int96Type>>(column, encoding, pool);
    case Physical::kFloat:
      return std::make_unique<ArrowDecoder<parquet::FloatType>>(column, encoding, pool);
    case Physical::kDouble:
      return std::make_unique<ArrowDecoder<parquet::DoubleType>>(column, encoding, pool);
    case Physical::kBytes:
      return std::make_unique<ArrowDecoder<parquet::ByteArrayType>>(column, encoding, pool);
    default:
      return std::make_unique<ArrowDecoder<parquet::FLBAType>>(column, encoding, pool);
  }
}

}  // namespace headrace::formats
