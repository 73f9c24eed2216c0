#include "formats/io/snappy.h"

#include <arrow/result.h>
#include <arrow/util/compression.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "core/random.h"

namespace headrace::formats {
namespace {

using Bytes = std::vector<uint8_t>;

arrow::util::Codec& reference() {
  static const auto codec = arrow::util::Codec::Create(arrow::Compression::SNAPPY).ValueOrDie();
  return *codec;
}

/// Noise, and repeats of every length and distance.
Bytes content(Random& random) {
  Bytes bytes;
  const uint64_t size = random.below(uint64_t{1} << random.below(18));
  const uint64_t longest = uint64_t{2} << random.below(9);
  while (bytes.size() < size) {
    const bool noise = bytes.empty() || random.below(2) == 0;
    const uint64_t distance =
        1 + random.below(std::min(bytes.size(), size_t{1} << random.below(17)));
    for (uint64_t count = random.below(longest); count > 0; --count) {
      bytes.push_back(noise ? static_cast<uint8_t>(random.bits()) : bytes[bytes.size() - distance]);
    }
  }
  return bytes;
}

Bytes compress(const Bytes& bytes) {
  Bytes block(reference().MaxCompressedLen(std::ssize(bytes), bytes.data()));
  block.resize(
      *reference().Compress(std::ssize(bytes), bytes.data(), std::ssize(block), block.data()));
  return block;
}

/// Also checks that nothing is written past the slack.
std::optional<Bytes> ours(const Bytes& block) {
  const auto size = snappy::content_bytes(std::as_bytes(std::span(block)));
  if (!size) return std::nullopt;
  Bytes out(*size + snappy::kSlackBytes + 256, 0xaa);
  const bool whole =
      snappy::decompress(std::as_bytes(std::span(block)), reinterpret_cast<std::byte*>(out.data()));
  EXPECT_EQ(std::count(out.end() - 256, out.end(), 0xaa), 256);
  out.resize(*size);
  return whole ? std::optional(out) : std::nullopt;
}

std::optional<Bytes> theirs(const Bytes& block) {
  static Bytes out(8 << 20);
  const auto size =
      reference().Decompress(std::ssize(block), block.data(), std::ssize(out), out.data());
  return size.ok() ? std::optional(Bytes(out.begin(), out.begin() + *size)) : std::nullopt;
}

TEST(Snappy, UndoesTheReferenceCompressor) {
  Random random(1);
  for (int trial = 0; trial < 1500; ++trial) {
    const Bytes bytes = content(random);
    ASSERT_TRUE(ours(compress(bytes)) == bytes) << trial;
  }
}

TEST(Snappy, AgreesWithTheReferenceOnDamagedBlocks) {
  Random random(2);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Bytes whole = compress(content(random));
    for (int damage = 0; damage < 10; ++damage) {
      Bytes block = whole;
      block[random.below(block.size())] ^= 1 << random.below(8);
      if (damage == 0) block.resize(random.below(block.size()));
      const auto expected = theirs(block);
      ASSERT_TRUE(ours(block) == expected) << trial << " " << damage;
      refused += expected ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Snappy, GivesAtLeastTheStartThatIsAskedFor) {
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Bytes bytes = content(random);
    const Bytes block = compress(bytes);
    const size_t some = random.below(bytes.size());
    for (const size_t wanted : {size_t{0}, some % 100, some, bytes.size(), bytes.size() + 1}) {
      Bytes out(bytes.size() + snappy::kSlackBytes + 256, 0xaa);
      ASSERT_TRUE(snappy::decompress_start(std::as_bytes(std::span(block)), wanted,
                                           reinterpret_cast<std::byte*>(out.data())));
      ASSERT_TRUE(std::ranges::equal(std::span(bytes).first(std::min(wanted, bytes.size())),
                                     std::span(out).first(std::min(wanted, bytes.size()))))
          << trial << " " << wanted;
      ASSERT_EQ(std::count(out.end() - 256, out.end(), 0xaa), 256);
    }
  }
}

TEST(Snappy, NoticesDamageOnlyIfItReachesIt) {
  const Bytes block = {8, 2 << 2, 'a', 'b', 'c', (4 << 2) | 2, /*distance=*/9, 0};
  std::vector<std::byte> out(8 + snappy::kSlackBytes);
  EXPECT_TRUE(snappy::decompress_start(std::as_bytes(std::span(block)), 3, out.data()));
  EXPECT_FALSE(snappy::decompress_start(std::as_bytes(std::span(block)), 4, out.data()));
}

TEST(Snappy, ReadsFourByteOffsetsWhichTheReferenceNeverWrites) {
  const Bytes block = {8, 2 << 2, 'a', 'b', 'c', (4 << 2) | 3, 2, 0, 0, 0};
  EXPECT_EQ(ours(block), (Bytes{'a', 'b', 'c', 'b', 'c', 'b', 'c', 'b'}));
}

}  // namespace

}  // namespace headrace::formats
