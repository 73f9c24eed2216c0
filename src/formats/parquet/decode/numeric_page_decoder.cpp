#include "formats/parquet/decode/numeric_page_decoder.h"

#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <optional>

#include "core/vector_clones.h"
#include "formats/parquet/decode/chunk_stream.h"

namespace headrace::formats {
namespace {

using parquet::Encoding;

class ReplayedPages : public parquet::PageReader {
 public:
  std::shared_ptr<parquet::Page> NextPage() override {
    if (first.empty()) return rest->NextPage();
    std::shared_ptr<parquet::Page> page = std::move(first.front());
    first.pop_front();
    return page;
  }
  void set_max_page_header_size(uint32_t size) override { rest->set_max_page_header_size(size); }

  std::deque<std::shared_ptr<parquet::Page>> first;
  std::unique_ptr<parquet::PageReader> rest;
};

/// Returns the bytes of a page's values, or nothing unless its levels show that none is null.
std::optional<std::span<const uint8_t>> values_of(const parquet::DataPage& page, bool nullable) {
  std::span<const uint8_t> bytes(page.data(), page.size());
  uint32_t level_bytes = 0;
  if (const auto* v2 = dynamic_cast<const parquet::DataPageV2*>(&page)) {
    if (v2->repetition_levels_byte_length() != 0) return std::nullopt;
    level_bytes = v2->definition_levels_byte_length();
  } else if (nullable) {
    const auto& v1 = dynamic_cast<const parquet::DataPageV1&>(page);
    if (v1.definition_level_encoding() != Encoding::RLE || bytes.size() < sizeof level_bytes) {
      return std::nullopt;
    }
    std::memcpy(&level_bytes, bytes.data(), sizeof level_bytes);
    bytes = bytes.subspan(sizeof level_bytes);
  }
  if (level_bytes > bytes.size()) return std::nullopt;
  if (nullable && !all_defined(bytes.first(level_bytes), page.num_values())) return std::nullopt;
  return bytes.subspan(level_bytes);
}

/// Copies the low 32 bits of each word, and returns whether all high bits were zero.
HEADRACE_VECTOR_CLONES bool take_low_halves(const uint8_t* __restrict words,
                                            std::span<uint32_t> halves) {
  uint64_t seen = 0;
  for (size_t i = 0; i < halves.size(); ++i) {
    uint64_t word = 0;
    std::memcpy(&word, words + (i * sizeof word), sizeof word);
    seen |= word;
    halves[i] = static_cast<uint32_t>(word);
  }
  return seen >> 32 == 0;
}

/// Returns a 32-bit copy of a 64-bit dictionary, or an empty buffer unless all its values fit.
Buffer halves_of(const parquet::DictionaryPage& page, const BufferPool& pool) {
  std::array<uint32_t, 8> first{};
  if (page.num_values() < std::ssize(first) || !take_low_halves(page.data(), first)) return {};
  const Buffer halves = pool.allocate(page.num_values() * int64_t{sizeof(uint32_t)});
  return take_low_halves(page.data(), halves.as<uint32_t>()) ? halves : Buffer();
}

}  // namespace

template <typename Word>
NumericPageDecoder<Word>::NumericPageDecoder(std::unique_ptr<parquet::PageReader> pages,
                                             bool nullable, BufferPool pool)
    : pages_(std::move(pages)), nullable_(nullable), pool_(std::move(pool)) {}

template <typename Word>
NumericPageDecoder<Word>::~NumericPageDecoder() = default;

template <typename Word>
bool NumericPageDecoder<Word>::ready() {
  while (left_ == 0) {
    page_.reset();  // Release it first, so that the next page can reuse its memory.
    page_ = pages_->NextPage();
    const auto* data = dynamic_cast<const parquet::DataPage*>(page_.get());
    if (!page_ || !(data != nullptr ? start_page(*data) : keep_dictionary())) return false;
  }
  return true;
}

template <typename Word>
bool NumericPageDecoder<Word>::keep_dictionary() {
  const auto& page = dynamic_cast<const parquet::DictionaryPage&>(*page_);
  const int64_t bytes = page.num_values() * int64_t{sizeof(Word)};
  if (dictionary_ || halves_.size() > 0 || bytes > page.size() ||
      (page.encoding() != Encoding::PLAIN && page.encoding() != Encoding::PLAIN_DICTIONARY)) {
    return false;
  }
  if (sizeof(Word) == 8) halves_ = halves_of(page, pool_);
  if (halves_.size() > 0) return true;
  // Unless the page is in a `PageBuffer`, the next page will overwrite it, so it must be copied.
  std::shared_ptr<arrow::Buffer> words = std::dynamic_pointer_cast<PageBuffer>(page.buffer());
  if (!words) {
    const Buffer copy = pool_.allocate(bytes);
    std::copy_n(page.data(), bytes, copy.as<uint8_t>().data());
    words = std::make_shared<PageBuffer>(copy);
  }
  dictionary_ =
      std::make_shared<parquet::DictionaryPage>(words, page.num_values(), page.encoding());
  return true;
}

template <typename Word>
bool NumericPageDecoder<Word>::start_page(const parquet::DataPage& page) {
  const auto values = values_of(page, nullable_);
  if (!values) return false;
  const Encoding::type encoding = page.encoding();
  const bool indices =
      encoding == Encoding::RLE_DICTIONARY || encoding == Encoding::PLAIN_DICTIONARY;
  if (encoding == Encoding::PLAIN && values->size() / sizeof(Word) >= size_t(page.num_values())) {
    plain_ = values->data();
  } else if (indices && halves_.size() > 0) {
    plain_ = nullptr;
    half_indices_ = {*values, halves_.as<const uint32_t>()};
  } else if (indices && dictionary_) {
    const auto& words = dynamic_cast<const parquet::DictionaryPage&>(*dictionary_);
    plain_ = nullptr;
    indices_ = {*values,
                std::span(reinterpret_cast<const Word*>(words.data()), words.num_values())};
  } else {
    return false;
  }
  left_ = page.num_values();
  return true;
}

template <typename Word>
int64_t NumericPageDecoder<Word>::read(int64_t max_count, void* out) {
  const int64_t count = std::min(max_count, left_);
  if (plain_ != nullptr) {
    std::memcpy(out, plain_, count * sizeof(Word));
    plain_ += count * sizeof(Word);
  } else if (const std::span words(static_cast<Word*>(out), count);
             !(halves_.size() > 0 ? half_indices_.read(words) : indices_.read(words))) {
    throw parquet::ParquetException("a page's dictionary indices are out of range, or end early");
  }
  left_ -= count;
  return count;
}

template <typename Word>
void NumericPageDecoder<Word>::skip(int64_t count) {
  std::array<Word, 512> waste{};
  while (count > 0 && left_ > 0) count -= read(std::min(count, std::ssize(waste)), waste.data());
}

template <typename Word>
std::unique_ptr<parquet::PageReader> NumericPageDecoder<Word>::hand_over() {
  auto pages = std::make_unique<ReplayedPages>();
  if (const auto halves = halves_.as<const uint32_t>(); !halves.empty()) {
    const Buffer words = pool_.allocate(std::ssize(halves) * int64_t{sizeof(Word)});
    std::ranges::copy(halves, words.as<Word>().begin());
    dictionary_ = std::make_shared<parquet::DictionaryPage>(std::make_shared<PageBuffer>(words),
                                                            halves.size(), Encoding::PLAIN);
    halves_ = {};
  }
  if (dictionary_) pages->first.push_back(std::move(dictionary_));
  pages->first.push_back(std::move(page_));
  pages->rest = std::move(pages_);
  return pages;
}

template class NumericPageDecoder<uint32_t>;
template class NumericPageDecoder<uint64_t>;

}  // namespace headrace::formats
