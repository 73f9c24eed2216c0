#include "formats/parquet/decode/dictionary_page.h"

#include <parquet/exception.h>
#include <parquet/types.h>

#include <algorithm>
#include <array>

#include "core/column/take.h"
#include "core/vector_clones.h"
#include "formats/parquet/decode/flat_builder.h"
#include "formats/parquet/decode/value_decoder.h"
#include "formats/values/text_parsing.h"

namespace headrace::formats {
namespace {

[[noreturn]] void fail_short_dictionary() {
  throw parquet::ParquetException("a dictionary has too few values");
}

/// Copies the low 32 bits of each word, and returns whether all high bits were zero.
HEADRACE_VECTOR_CLONES bool take_low_halves(const std::byte* __restrict words,
                                            std::span<uint32_t> halves) {
  uint64_t seen = 0;
  for (size_t i = 0; i < halves.size(); ++i) {
    const auto word = load_unaligned<uint64_t>(words + (i * sizeof(uint64_t)));
    seen |= word;
    halves[i] = static_cast<uint32_t>(word);
  }
  return seen >> 32 == 0;
}

void look_up_halves(const uint32_t* __restrict halves, std::span<const uint32_t> indices,
                    uint64_t* __restrict out) {
#pragma GCC unroll 8
  for (const uint32_t index : indices) *out++ = halves[index];
}

}  // namespace

DictionaryPage::DictionaryPage(const ChunkInput& input, const PageHeader& header, Buffer content)
    : column_(input.column),
      field_(input.field),
      path_(input.path),
      entries_(header.levels),
      content_(std::move(content)) {
  const Physical physical = column_.physical;
  if (physical == Physical::kBool || (header.encoding != parquet::Encoding::PLAIN &&
                                      header.encoding != parquet::Encoding::PLAIN_DICTIONARY)) {
    throw parquet::ParquetException("a dictionary has an encoding that is not supported");
  }
  const int64_t least_bytes = physical == Physical::kBytes   ? kStringLengthBytes
                              : physical == Physical::kFixed ? column_.type_length
                                                             : decoded_value_bytes(physical);
  if (entries_ * least_bytes > content_.size()) fail_short_dictionary();
  if (physical == Physical::kBytes) find_strings(input.pool);
  if (physical == Physical::kInt64) halve_if_small(input.pool);
}

void DictionaryPage::halve_if_small(const BufferPool& pool) {
  std::array<uint32_t, 8> first{};
  if (entries_ < first.size() || !take_low_halves(content_.data(), first)) return;
  Buffer halves = pool.allocate(entries_ * int64_t{sizeof(uint32_t)});
  halved_ = take_low_halves(content_.data(), halves.as<uint32_t>());
  if (halved_) content_ = std::move(halves);
}

void DictionaryPage::find_strings(const BufferPool& pool) {
  starts_ = pool.allocate(size() * int64_t{sizeof(uint32_t)});
  const Cell content = content_.as<const std::byte>();
  bool utf8 = field_.kind == Kind::kString;
  int64_t end = 0;
  for (uint32_t& start : starts_.as<uint32_t>().first(entries_)) {
    start = static_cast<uint32_t>(end);
    end += kStringLengthBytes;
    if (end > std::ssize(content)) fail_short_dictionary();
    const int64_t length = load_unaligned<uint32_t>(&content[start]);
    if (length > std::ssize(content) - end) fail_short_dictionary();
    utf8 = utf8 && formats::is_utf8(text_of(content.subspan(end, length)));
    end += length;
  }
  starts_.as<uint32_t>().back() = static_cast<uint32_t>(end);
  is_utf8_ = utf8;
}

void DictionaryPage::look_up(std::span<const uint32_t> indices, std::byte* out) const {
  const std::byte* const content = content_.data();
  auto* const cells = reinterpret_cast<Cell*>(out);
  if (column_.physical == Physical::kBytes) {
    std::ranges::transform(
        indices, cells, [content, starts = starts_.as<uint32_t>()](size_t index) {
          return Cell(content + starts[index] + kStringLengthBytes, content + starts[index + 1]);
        });
  } else if (column_.physical == Physical::kFixed) {
    std::ranges::transform(indices, cells, [content, width = column_.type_length](size_t index) {
      return Cell(content + (index * width), width);
    });
  } else if (halved_) {
    look_up_halves(content_.as<uint32_t>().data(), indices, reinterpret_cast<uint64_t*>(out));
  } else {
    take_values(content, decoded_value_bytes(column_.physical), indices, out);
  }
}

void DictionaryPage::decode(std::span<const uint32_t> indices, Column& out,
                            const BufferPool& pool) const {
  std::vector<uint8_t> definitions(indices.size());
  std::vector<uint32_t> present(indices.size());
  LevelRun run{.levels = std::ssize(indices), .definitions = definitions.data()};
  for (size_t row = 0; row < indices.size(); ++row) {
    const bool null = indices[row] == null_index();
    definitions[row] = null ? column_.value_level + 1 : column_.value_level;
    present[run.values] = indices[row];
    run.values += null ? 0 : 1;
  }
  FlatBuilder builder(column_, field_, path_, pool);
  std::byte* const room = builder.room_for(run, 0, out);
  look_up(std::span(present).first(run.values), room);
  builder.write(run, {room, content_, is_utf8_}, 0, out);
}

}  // namespace headrace::formats
