#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "formats/parquet/decode/dictionary_page.h"
#include "formats/parquet/decode/level_run.h"
#include "formats/parquet/decode/page_reader.h"
#include "formats/parquet/decode/rle_decoder.h"
#include "formats/parquet/decode/value_decoder.h"

namespace headrace::formats {

/// Decodes a column chunk into levels and physical values, a page at a time. Damage throws a
/// DataError.
class LeafReader {
 public:
  /// `input` must outlive the reader.
  LeafReader(const ChunkInput& input, int64_t first_level);
  LeafReader(const LeafReader&) = delete;
  LeafReader& operator=(const LeafReader&) = delete;
  ~LeafReader();

  /// Loads the page of the next level, unless it is loaded.
  void seek();

  /// Reads from 1 to `max_count` levels, and stops at the end of a page. What the result points to
  /// is valid until the next call. Before that, the run's values must be read or skipped.
  LevelRun read_levels(int64_t max_count);

  /// Says whether the values of the coming pages will mostly be skipped. Such a page is
  /// decompressed only as far as its levels go, until one of its values is read.
  void expect_skipping(bool skipping) { skipping_ = skipping; }

  /// Returns the next values. They are in `room`, or in the page if they are numbers.
  PhysicalValues read_values(int64_t count, std::byte* room);

  /// Skipped values are decoded only if a later one of their page is read.
  void skip_values(int64_t count) { skipped_ += count; }

  /// The dictionary that the loaded page refers to. It is null if the page holds its own values.
  [[nodiscard]] const std::shared_ptr<const DictionaryPage>& dictionary();

  /// Reads the next values of such a page as indices.
  void read_indices(std::span<uint32_t> out);

 private:
  /// Reports a parquet::ParquetException of `decode` as damage at the current level.
  template <typename Decode>
  auto guarded(const Decode& decode);

  template <typename T, typename Decode>
  std::shared_ptr<const T> shared(const PagePlace& page, const Decode& decode);

  PagePlace find_data_page();
  void load_dictionary();
  bool start_levels(const Buffer& content);
  void load_content();
  void start_values();
  LevelRun decode_levels(int64_t count);
  void decode_indices(std::span<uint32_t> out);
  void reach_next_value();

  const ChunkInput& input_;
  PageReader pages_;
  int64_t level_;
  int64_t next_offset_;
  Range jump_;  ///< On reaching the start of these bytes, the walk goes on from their end.
  int64_t next_page_level_ = 0;
  int64_t last_cached_offset_ = 0;
  ItemOffset page_mark_;

  std::optional<PagePlace> dictionary_place_;
  std::shared_ptr<const DictionaryPage> dictionary_;
  bool dropped_dictionary_ = false;

  bool skipping_ = false;
  PagePlace page_;
  Buffer page_start_;  ///< The levels, if they were loaded without the values.
  std::shared_ptr<const Buffer> content_;
  int64_t level_bytes_ = 0;
  int64_t levels_left_ = 0;
  int64_t skipped_ = 0;
  RleDecoder repetition_decoder_;
  RleDecoder definition_decoder_;
  std::optional<RleDecoder> index_decoder_;  ///< Set for a page of dictionary indices.
  std::unique_ptr<ValueDecoder> value_decoder_;
  int value_encoding_ = -1;
  std::vector<uint8_t> definitions_;
  std::vector<uint8_t> repetitions_;
};

}  // namespace headrace::formats
