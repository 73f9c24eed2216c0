#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Parquet's hybrid of repeated and bit-packed runs, which holds a page's definition levels and its
// indices into the dictionary.
namespace headrace::formats {

/// Whether the first `count` levels, of one bit each, are there and all set: no row is null.
bool all_defined(std::span<const uint8_t> levels, int64_t count);

/// Looks a page's indices up as it unpacks them. `Word` is uint32_t or uint64_t, and `CacheEntry`
/// the same or narrower.
template <typename Word, typename CacheEntry = Word>
class DictionaryDecoder {
 public:
  DictionaryDecoder() = default;

  /// `page` starts with the indices' bit width. Both spans outlive the decoder.
  DictionaryDecoder(std::span<const uint8_t> page, std::span<const CacheEntry> dictionary);

  /// False for a damaged page.
  [[nodiscard]] bool read(std::span<Word> out);

 private:
  bool start_run();

  /// Each takes as many as it can of `out` from the current bit-packed run; negative for damage.
  int64_t read_groups(std::span<Word> out);
  int64_t read_one(Word& out);

  std::span<const uint8_t> rest_;  ///< From the next run on.
  std::span<const CacheEntry> dictionary_;
  unsigned width_ = 0;
  int64_t run_left_ = 0;
  bool packed_ = false;
  Word repeated_ = 0;
  std::span<const uint8_t> packed_bytes_;  ///< From the current run to the page's end.
  int64_t packed_done_ = 0;
};

}  // namespace headrace::formats
