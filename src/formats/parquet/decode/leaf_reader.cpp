#include "formats/parquet/decode/leaf_reader.h"

#include <parquet/exception.h>
#include <parquet/types.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/thread/cancellation.h"

namespace headrace::formats {
namespace {

using parquet::Encoding;

/// So many indices or skipped values are decoded at a time, on the stack.
constexpr int64_t kStripValues = 1024;

/// Enough for the levels of a page whose lists are not very short.
constexpr int64_t kUsualLevelBytes = 32 * kKiB;

/// Takes one kind of levels off the front of a page, and returns nothing if the page is too short.
/// Only version 2 has their size in its header.
std::optional<RleDecoder> take_levels(Cell& page, const PageHeader& header, int32_t encoding,
                                      size_t bytes, unsigned max_level) {
  const unsigned width = std::bit_width(max_level);
  const bool in_page = header.type == PageHeader::Type::kData && max_level > 0;
  const bool packed = in_page && encoding == Encoding::BIT_PACKED;
  if (packed) {
    bytes = divide_up(int64_t{header.levels} * width, 8);
  } else if (in_page) {
    if (encoding != Encoding::RLE)
      throw parquet::ParquetException("levels have an unknown encoding");
    if (page.size() < sizeof(uint32_t)) return std::nullopt;
    bytes = load_unaligned<uint32_t>(page.data());
    page = page.subspan(sizeof(uint32_t));
  }
  if (bytes > page.size()) return std::nullopt;
  const Cell levels = std::exchange(page, page.subspan(bytes)).first(bytes);
  return packed ? RleDecoder::packed(levels, width, max_level + 1, header.levels)
                : RleDecoder::levels(levels, width, max_level + 1);
}

const uint8_t* read_level_bytes(RleDecoder& decoder, int64_t count, std::vector<uint8_t>& room) {
  room.resize(std::max<size_t>(room.size(), count));
  if (!decoder.read(std::span(room).first(count)))
    throw parquet::ParquetException("a page's levels are out of range, or end early");
  return room.data();
}

}  // namespace

LeafReader::LeafReader(const ChunkInput& input, int64_t first_level)
    : input_(input), pages_(input), level_(first_level), next_offset_(input.chunk.bytes.begin) {}

LeafReader::~LeafReader() {
  if (input_.marks && page_mark_.offset != 0) input_.marks->pages.add(page_mark_);
}

template <typename Decode>
auto LeafReader::guarded(const Decode& decode) {
  try {
    return decode();
  } catch (const parquet::ParquetException& error) {
    input_.fail_damaged(level_, error.what());
  }
}

template <typename T, typename Decode>
std::shared_ptr<const T> LeafReader::shared(const PagePlace& page, const Decode& decode) {
  return input_.shared ? input_.shared->get<T>(input_.column.leaf, page.offset, decode) : decode();
}

void LeafReader::seek() {
  if (levels_left_ > 0) return;
  guarded([this] {
    // The last page goes first, so that the next can reuse its memory.
    if (value_encoding_ == Encoding::PLAIN) value_decoder_.reset();
    content_.reset();
    page_start_ = {};
    page_ = find_data_page();
    if (skipping_) page_start_ = pages_.read(page_, kUsualLevelBytes);
    if (!skipping_ || !start_levels(page_start_)) {
      load_content();
      if (!start_levels(*content_)) throw parquet::ParquetException("a page is too short");
      start_values();
    }
    levels_left_ = page_.header.levels;
    skipped_ = 0;
    for (int64_t earlier = level_ - page_mark_.index; earlier > 0; earlier -= kStripValues)
      skip_values(decode_levels(std::min(earlier, kStripValues)).values);
  });
}

PagePlace LeafReader::find_data_page() {
  if (input_.marks && next_offset_ == input_.chunk.bytes.begin) {
    const auto [first, nearest] = input_.marks->pages.find(level_);
    jump_ = {first.offset, nearest.offset};
    next_page_level_ = nearest.index;
  }
  while (true) {
    check_cancelled();
    if (next_offset_ == jump_.begin) next_offset_ = jump_.end;
    const PagePlace page = pages_.find(next_offset_);
    next_offset_ = page.end();
    if (page.header.type == PageHeader::Type::kOther) continue;
    if (page.header.type == PageHeader::Type::kDictionary) {
      if (dictionary_place_) throw parquet::ParquetException("it has two dictionaries");
      dictionary_place_ = page;
      if (input_.remote) load_dictionary();  // Going back for it would cost a round trip.
      continue;
    }
    page_mark_ = {next_page_level_, page.offset};
    next_page_level_ += page.header.levels;
    const bool skip = next_page_level_ <= level_;
    if (input_.marks &&
        (page_mark_.index == 0 || (skip && page.offset >= last_cached_offset_ + kMiB))) {
      input_.marks->pages.add(page_mark_);
      last_cached_offset_ = page.offset;
    }
    if (!skip) return page;
  }
}

void LeafReader::load_dictionary() {
  if (dictionary_) return;
  if (!dictionary_place_) throw parquet::ParquetException("its dictionary is missing");
  const PagePlace& page = *dictionary_place_;
  dictionary_ = shared<DictionaryPage>(page, [&] {
    return std::make_shared<const DictionaryPage>(input_, page.header, pages_.read(page));
  });
}

bool LeafReader::start_levels(const Buffer& content) {
  const PageHeader& header = page_.header;
  Cell rest = content.as<const std::byte>();
  const auto repetitions = take_levels(rest, header, header.repetition_encoding,
                                       header.repetition_bytes, input_.column.list_depth);
  if (!repetitions) return false;
  const auto definitions = take_levels(rest, header, header.definition_encoding,
                                       header.definition_bytes, input_.column.value_level);
  if (!definitions) return false;
  repetition_decoder_ = *repetitions;
  definition_decoder_ = *definitions;
  level_bytes_ = content.size() - std::ssize(rest);
  return true;
}

void LeafReader::load_content() {
  const int encoding = page_.header.encoding;
  if (encoding == Encoding::RLE_DICTIONARY || encoding == Encoding::PLAIN_DICTIONARY) {
    load_dictionary();
    index_decoder_.emplace();
  } else {
    // A writer that gives up on its dictionary seldom returns to it.
    if (dictionary_ && !std::exchange(dropped_dictionary_, true)) dictionary_.reset();
    index_decoder_.reset();
  }
  content_ = shared<Buffer>(page_, [&] {
    const bool whole = page_start_.size() > 0 && page_start_.size() == page_.header.content_bytes;
    return std::make_shared<const Buffer>(whole ? page_start_ : pages_.read(page_));
  });
}

void LeafReader::start_values() {
  const PageHeader& header = page_.header;
  if (level_bytes_ > content_->size()) throw parquet::ParquetException("a page is too short");
  const Buffer values = content_->slice(level_bytes_, content_->size() - level_bytes_);
  if (index_decoder_) {
    // The indices follow their width. A page of nulls may have neither.
    if (const Cell bytes = values.as<const std::byte>(); !bytes.empty()) {
      index_decoder_.emplace(bytes.subspan(1), static_cast<unsigned>(bytes.front()),
                             dictionary_->null_index());
    }
    return;
  }
  if (!value_decoder_ || value_encoding_ != header.encoding)
    value_decoder_ = ValueDecoder::create(input_.column, header.encoding, input_.pool);
  value_encoding_ = header.encoding;
  value_decoder_->start(values, header.levels);
}

LevelRun LeafReader::decode_levels(int64_t count) {
  const ParquetColumn& column = input_.column;
  LevelRun run{.levels = count, .values = count};
  if (column.list_depth > 0)
    run.repetitions = read_level_bytes(repetition_decoder_, count, repetitions_);
  if (column.value_level > 0 && !definition_decoder_.skip_run_of(column.value_level, count)) {
    run.definitions = read_level_bytes(definition_decoder_, count, definitions_);
    uint32_t values = 0;
    for (const uint8_t level : std::span(run.definitions, count))
      values += level == static_cast<uint8_t>(column.value_level) ? 1 : 0;
    run.values = values;
  }
  if (column.typeless && run.values > 0)
    throw parquet::ParquetException("a column of nulls holds a value");
  levels_left_ -= count;
  return run;
}

LevelRun LeafReader::read_levels(int64_t max_count) {
  seek();
  const LevelRun run = guarded([&] { return decode_levels(std::min(max_count, levels_left_)); });
  level_ += run.levels;
  return run;
}

const std::shared_ptr<const DictionaryPage>& LeafReader::dictionary() {
  static const std::shared_ptr<const DictionaryPage> kNone;
  seek();
  return index_decoder_ ? dictionary_ : kNone;
}

void LeafReader::decode_indices(std::span<uint32_t> out) {
  if (!index_decoder_ || !index_decoder_->read(out))
    throw parquet::ParquetException("a page's dictionary indices are out of range, or end early");
}

void LeafReader::reach_next_value() {
  if (!content_) {
    load_content();
    start_values();
  }
  if (skipped_ == 0) return;
  const Buffer waste = input_.pool.allocate(kStripValues * int64_t{sizeof(Cell)});
  while (skipped_ > 0) {
    const int64_t count = std::min(skipped_, kStripValues);
    if (index_decoder_) {
      decode_indices(waste.as<uint32_t>().first(count));
    } else {
      value_decoder_->read(count, waste.data());
    }
    skipped_ -= count;
  }
}

void LeafReader::read_indices(std::span<uint32_t> out) {
  guarded([&] {
    reach_next_value();
    decode_indices(out);
  });
}

PhysicalValues LeafReader::read_values(int64_t count, std::byte* room) {
  if (count == 0) return {room};
  const bool cells = decodes_to_cells(input_.column.physical);
  return guarded([&]() -> PhysicalValues {
    reach_next_value();
    if (!index_decoder_) {
      const std::byte* const values = value_decoder_->read(count, room);
      return {.data = values,
              .owner = cells ? value_decoder_->owner() : Buffer(),
              .delimited = value_decoder_->delimited()};
    }
    const int64_t width = decoded_value_bytes(input_.column.physical);
    std::array<uint32_t, kStripValues> strip;
    for (int64_t first = 0; first < count; first += kStripValues) {
      const std::span indices(strip.data(), std::min(kStripValues, count - first));
      decode_indices(indices);
      dictionary_->look_up(indices, room + (first * width));
    }
    return {room, cells ? dictionary_->owner() : Buffer(), dictionary_->is_utf8()};
  });
}

}  // namespace headrace::formats
