#include "fuzz/decoders.h"

#include <arrow/result.h>
#include <arrow/util/compression.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "core/column/cells.h"
#include "core/fingerprint.h"
#include "core/random.h"
#include "formats/io/snappy.h"
#include "formats/parquet/decode/rle_decoder.h"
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

/// Reads `count` values in pieces of odd sizes, and returns whether it got them all. `sound` holds
/// the values before the first damage.
template <typename T>
bool read_in_pieces(formats::RleDecoder decoder, std::span<const uint64_t> sound, size_t count,
                    Random& random) {
  for (size_t done = 0; done < count;) {
    const size_t most = std::min(count - done, size_t{1} << random.below(11));
    const auto guess = static_cast<uint32_t>(done < sound.size() ? sound[done] : 0);
    std::vector<T> piece(1 + random.below(most), static_cast<T>(guess));
    const bool skipped = random.below(2) == 0 && decoder.skip_run_of(guess, std::ssize(piece));
    const bool taken = skipped || decoder.read(std::span(piece));
    require(taken == (done + piece.size() <= sound.size()),
            "values are taken if they are whole and in range");
    if (!taken) return false;
    require(std::ranges::equal(piece, sound.subspan(done, piece.size())),
            "the values are those of the plain decoder");
    done += piece.size();
  }
  return true;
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

void parquet_rle(std::string_view input) {
  Random random(hash_bytes(cell_of(input)));
  const Octets head = take_octets(input, 3);
  const Octets runs = take_octets(input, input.size());
  const size_t count = (4 * size_t{head[0]}) + 1;
  const uint32_t limit = head[1] == 0 ? std::numeric_limits<uint32_t>::max() : head[1];
  const unsigned width = head[2];
  auto sound = width <= 32 ? plain_hybrid(runs, width, count) : std::vector<uint64_t>();
  sound.erase(std::ranges::find_if(sound, [&](uint64_t value) { return value >= limit; }),
              sound.end());
  const formats::RleDecoder decoder(std::as_bytes(std::span(runs)), width, limit);
  if (width <= 8) read_in_pieces<uint8_t>(decoder, sound, count, random);
  if (!read_in_pieces<uint32_t>(decoder, sound, count, random))
    throw DataError("the runs are damaged");
}

}  // namespace headrace::fuzz
