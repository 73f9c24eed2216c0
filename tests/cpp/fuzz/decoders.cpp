#include "fuzz/decoders.h"

#include <arrow/util/compression.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/schema.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>
#include <vector>

#include "core/column/cells.h"
#include "formats/io/snappy.h"
#include "formats/parquet/decode/numeric_page_decoder.h"
#include "headrace/error.h"

namespace headrace::fuzz {
namespace {

using Octets = std::vector<uint8_t>;

/// Takes bytes off the front of `input`. A copy of the exact size lets a sanitizer see its end.
Octets take_octets(std::string_view& input, size_t count) {
  if (count > input.size()) throw DataError("the input is too short");
  Octets taken(input.begin(), input.begin() + count);
  input.remove_prefix(count);
  return taken;
}

/// Reads a varint with `bits`. Returns 0 if it is damaged.
uint64_t run_header(const auto& bits) {
  uint64_t header = 0;
  for (uint64_t shift = 0, part = 0x80; part >= 0x80; shift += 7) {
    part = bits(8).value_or(0x100);
    if (part > 0xff || shift > 28) return 0;
    header |= (part & 0x7f) << shift;
  }
  return header;
}

/// Decodes the RLE and bit-packed hybrid a bit at a time. It stops at damage, or at `count` values.
std::vector<uint64_t> plain_hybrid(std::span<const uint8_t> bytes, size_t width, size_t count) {
  std::vector<uint64_t> values;
  size_t bit = 0;
  const auto bits = [&](size_t length) -> std::optional<uint64_t> {
    if (bit + length > 8 * bytes.size()) return std::nullopt;
    uint64_t value = 0;
    for (size_t i = 0; i < length; ++i, ++bit)
      value |= uint64_t{(bytes[bit / 8] >> (bit % 8)) & 1U} << i;
    return value;
  };
  while (values.size() < count) {
    const uint64_t header = run_header(bits);
    const bool packed = header % 2 == 1;
    const auto repeated = packed ? 0 : bits((width + 7) / 8 * 8);
    if (header < 2) return values;
    for (uint64_t left = header / 2 * (packed ? 8 : 1); left > 0 && values.size() < count; --left) {
      const auto value = packed ? bits(width) : repeated;
      if (!value) return values;
      values.push_back(*value);
    }
  }
  return values;
}

class GivenPages : public parquet::PageReader {
 public:
  explicit GivenPages(std::deque<std::shared_ptr<parquet::Page>> pages)
      : pages_(std::move(pages)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    if (pages_.empty()) return nullptr;
    auto page = pages_.front();
    pages_.pop_front();
    return page;
  }
  void set_max_page_header_size(uint32_t /*size*/) override {}

 private:
  std::deque<std::shared_ptr<parquet::Page>> pages_;
};

/// Returns the values that Arrow's reader finds before it fails, or meets a null.
template <typename Type>
std::vector<typename Type::c_type> arrows_numbers(std::unique_ptr<parquet::PageReader> pages,
                                                  bool nullable, int64_t count) {
  const auto repetition = nullable ? parquet::Repetition::OPTIONAL : parquet::Repetition::REQUIRED;
  const parquet::ColumnDescriptor column(
      parquet::schema::PrimitiveNode::Make("x", repetition, Type::type_num), nullable ? 1 : 0, 0);
  std::vector<typename Type::c_type> values(count);
  std::vector<int16_t> levels(count);
  int64_t read = 0;
  try {
    const auto reader = std::static_pointer_cast<parquet::TypedColumnReader<Type>>(
        parquet::ColumnReader::Make(&column, std::move(pages)));
    reader->ReadBatch(count, levels.data(), nullptr, values.data(), &read);
  } catch (const parquet::ParquetException&) {
    read = 0;
  }
  values.resize(read);
  return values;
}

template <typename Type>
void compare_numbers(uint8_t flags, std::string_view input) {
  using parquet::Encoding;
  using Word = std::make_unsigned_t<typename Type::c_type>;
  const Octets head = take_octets(input, 2);
  const int count = head[1] + 1;
  const bool nullable = (flags & 2) != 0;
  const auto encoding = (flags & 4) != 0 ? Encoding::RLE_DICTIONARY : Encoding::PLAIN;
  const Octets words = take_octets(input, head[0] * sizeof(Word));
  const Octets data = take_octets(input, input.size());
  const auto pages = [&] {
    const auto bytes = arrow::Buffer::Wrap(data);
    std::deque<std::shared_ptr<parquet::Page>> all = {std::make_shared<parquet::DictionaryPage>(
        arrow::Buffer::Wrap(words), head[0], Encoding::PLAIN)};
    if ((flags & 8) != 0) {
      all.push_back(std::make_shared<parquet::DataPageV2>(
          bytes, count, 0, count, encoding, nullable ? flags >> 4 : 0, 0, bytes->size()));
    } else {
      all.push_back(std::make_shared<parquet::DataPageV1>(bytes, count, encoding, Encoding::RLE,
                                                          Encoding::RLE, bytes->size()));
    }
    return std::make_unique<GivenPages>(std::move(all));
  };
  formats::NumericPageDecoder<Word> decoder(pages(), nullable, BufferPool(0));
  if (!decoder.ready()) throw DataError("Arrow's reader would take over");
  std::vector<typename Type::c_type> ours(count);
  try {
    const int64_t first = decoder.read(count / 3, ours.data());
    require(first + decoder.read(count, ours.data() + first) == count, "a page is read whole");
  } catch (const parquet::ParquetException& error) {
    throw DataError(error.what());
  }
  const auto theirs = arrows_numbers<Type>(pages(), nullable, count);
  require(std::equal(theirs.begin(), theirs.end(), ours.begin()), "the numbers are Arrow's");
}

}  // namespace

void snappy_block(std::string_view input) {
  static const auto reference = arrow::util::Codec::Create(arrow::Compression::SNAPPY).ValueOrDie();
  const Octets block = take_octets(input, input.size());
  const auto size = formats::snappy::content_bytes(std::as_bytes(std::span(block)));
  Octets ours(size.value_or(0) + formats::snappy::kSlackBytes);
  const bool taken = size && formats::snappy::decompress(std::as_bytes(std::span(block)),
                                                         reinterpret_cast<std::byte*>(ours.data()));
  // No element gives over 22 times its own size.
  Octets theirs((22 * block.size()) + 1);
  const auto written =
      reference->Decompress(std::ssize(block), block.data(), std::ssize(theirs), theirs.data());
  // The reference takes a literal of 2^32 bytes for an empty one, and ours refuses it.
  const bool wraps = text_of(std::as_bytes(std::span(block))).find("\xfc\xff\xff\xff\xff") !=
                     std::string_view::npos;
  require(taken == written.ok() || (wraps && !taken), "a block is taken if the reference takes it");
  if (!taken) throw DataError("it is not Snappy data");
  require(*size == *written && std::equal(ours.begin(), ours.begin() + *size, theirs.begin()),
          "the content is the reference's");
}

void parquet_numbers(std::string_view input) {
  const uint8_t flags = take_octets(input, 1)[0];
  (flags & 1) != 0 ? compare_numbers<parquet::Int64Type>(flags, input)
                   : compare_numbers<parquet::Int32Type>(flags, input);
}

void parquet_rle(std::string_view input) {
  const Octets head = take_octets(input, 2);
  const Octets page = take_octets(input, input.size());
  const size_t count = (4 * size_t{head[0]}) + 1;
  const auto levels = plain_hybrid(page, 1, count);
  require(!formats::all_defined(page, count) || std::ranges::count(levels, 1) == int64_t(count),
          "levels that are all set are ones");
  std::vector<uint32_t> dictionary(head[1]);
  std::iota(dictionary.begin(), dictionary.end(), 0);
  formats::DictionaryDecoder<uint64_t, uint32_t> decoder(page, dictionary);
  std::vector<uint64_t> ours(count);
  const bool taken = decoder.read(std::span(ours).first(count / 3)) &&
                     decoder.read(std::span(ours).subspan(count / 3));
  const bool has_width = !page.empty() && page[0] <= 32;
  const auto plain = has_width ? plain_hybrid(std::span(page).subspan(1), page[0], count)
                               : std::vector<uint64_t>();
  require(taken == (plain.size() == count && std::ranges::max(plain) < dictionary.size()),
          "a page is taken if its indices are whole and in range");
  if (!taken) throw DataError("the page is damaged");
  require(ours == plain, "the indices are those of the plain decoder");
}

}  // namespace headrace::fuzz
