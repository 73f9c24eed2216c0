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

/// Decodes the usual pages of numbers, several times as fast as Arrow's general reader: plain or
/// dictionary-encoded, without nulls. At the first other page it hands the column over.
/// `Word` is uint32_t or uint64_t. Damage is a parquet::ParquetException.
template <typename Word>
class NumericPageDecoder {
 public:
  NumericPageDecoder(std::unique_ptr<parquet::PageReader> pages, bool nullable, BufferPool pool);
  ~NumericPageDecoder();
  NumericPageDecoder(const NumericPageDecoder&) = delete;
  NumericPageDecoder& operator=(const NumericPageDecoder&) = delete;

  /// Moves to the next page if this one is used up. False if that is not one for this class.
  bool ready();

  /// Once `ready`: reads up to the end of the page, and returns how many values that gave.
  int64_t read(int64_t most, void* out);
  void skip(int64_t count);

  /// Once not `ready`: the dictionary, the page that stopped it, and all after that.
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
  const uint8_t* plain_ = nullptr;  ///< Null in a page of indices.
  DictionaryDecoder<Word> indices_;

  /// Instead of the dictionary's own page, if its int64 are all small: look-ups wait for the
  /// CPU's cache, of which these take half as much.
  Buffer halves_;
  DictionaryDecoder<Word, uint32_t> half_indices_;
};

}  // namespace headrace::formats
