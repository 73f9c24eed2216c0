#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Decodes Parquet's RLE and bit-packed hybrid encoding, which holds a page's definition levels and
// its dictionary indices.
namespace headrace::formats {

/// Whether the first `count` one-bit definition levels exist and are all set, so that no row is
/// null.
bool all_defined(std::span<const uint8_t> levels, int64_t count);

/// Unpacks a page's dictionary indices and looks them up in the same loop. `Word` is uint32_t or
/// uint64_t. `Stored`, the type of the dictionary's values, is the same or narrower.
template <typename Word, typename Stored = Word>
class DictionaryDecoder {
 public:
  DictionaryDecoder() = default;

  /// `page` starts with the indices' bit width. Both spans must outlive the decoder.
  DictionaryDecoder(std::span<const uint8_t> page, std::span<const Stored> dictionary);

  /// Returns false for a damaged page.
  [[nodiscard]] bool read(std::span<Word> out);

 private:
  bool start_run();

  /// These read from the current bit-packed run. They return the number of values, or a negative
  /// number for damaged data.
  int64_t read_groups(std::span<Word> out);
  int64_t read_one(Word& out);

  std::span<const uint8_t> rest_;  ///< The bytes from the next run on.
  std::span<const Stored> dictionary_;
  unsigned width_ = 0;
  int64_t run_left_ = 0;
  bool packed_ = false;
  Word repeated_ = 0;
  std::span<const uint8_t> packed_bytes_;  ///< From the current run to the page's end.
  int64_t packed_done_ = 0;
};

}  // namespace headrace::formats
