#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/memory/buffer_pool.h"
#include "formats/parquet/decode/rle_decoder.h"

namespace parquet {
class DataPage;
class Page;
class PageReader;
}  // namespace parquet

namespace headrace::formats {

/// The fast path for the usual pages of numbers: plain or dictionary-encoded, without nulls. It is
/// several times as fast as Arrow's general reader, which takes the column over at the first page
/// of another kind. `Word` is uint32_t or uint64_t. Damaged data throws a
/// parquet::ParquetException.
template <typename Word>
class NumericPageDecoder {
 public:
  NumericPageDecoder(std::unique_ptr<parquet::PageReader> pages, bool nullable, BufferPool pool);
  ~NumericPageDecoder();
  NumericPageDecoder(const NumericPageDecoder&) = delete;
  NumericPageDecoder& operator=(const NumericPageDecoder&) = delete;

  /// Moves to the next page if this one is used up. Returns false if this class cannot decode that
  /// page.
  bool ready();

  /// Reads up to the end of the page, and returns the number of values. `ready` must have returned
  /// true.
  int64_t read(int64_t max_count, void* out);
  void skip(int64_t count);

  /// Call this once `ready` has returned false. It returns the pages for Arrow's reader: the
  /// dictionary, the page that could not be decoded, and all later pages.
  std::unique_ptr<parquet::PageReader> hand_over();

 private:
  bool keep_dictionary();
  bool start_page(const parquet::DataPage& page);

  std::unique_ptr<parquet::PageReader> pages_;
  bool nullable_;
  BufferPool pool_;
  std::shared_ptr<parquet::Page> dictionary_;
  std::shared_ptr<parquet::Page> page_;
  int64_t left_ = 0;
  const uint8_t* plain_ = nullptr;  ///< Null in a page of dictionary indices.
  DictionaryDecoder<Word> indices_;

  /// A 32-bit copy that replaces a 64-bit dictionary whose values all fit. Look-ups are limited by
  /// cache misses, and the copy takes half as much of the CPU's cache.
  Buffer halves_;
  DictionaryDecoder<Word, uint32_t> half_indices_;
};

}  // namespace headrace::formats
