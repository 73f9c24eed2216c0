#include "formats/views/split_source.h"

#include <algorithm>
#include <numeric>

#include "core/fingerprint.h"
#include "core/random.h"
#include "formats/views/subset_source.h"

namespace headrace::formats {
namespace {

uint64_t low_bits(int64_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << std::max<int64_t>(count, 0)) - 1;
}

class Consecutive : public Selection {
 public:
  explicit Consecutive(Range ids) : ids_(ids) {}

  [[nodiscard]] uint64_t word(int64_t index) const override {
    return low_bits(ids_.end - (64 * index)) & ~low_bits(ids_.begin - (64 * index));
  }
  [[nodiscard]] int64_t kept_before(int64_t index) const override {
    return std::clamp(64 * index, ids_.begin, ids_.end) - ids_.begin;
  }
  [[nodiscard]] int64_t word_holding(int64_t kept) const override {
    return (ids_.begin + kept) / 64;
  }
  [[nodiscard]] std::string fingerprint() const override {
    return Fingerprint().add("consecutive").add(ids_.begin).add(ids_.end).hex();
  }

 private:
  Range ids_;
};

/// Selects `drawn` of the `rows` ids at random, or else all the ids that were not drawn.
class Drawing : public Selection {
 public:
  Drawing(int64_t rows, int64_t drawn, bool others, uint64_t key)
      : rows_(rows), drawn_(drawn), others_(others), key_(key) {}

  [[nodiscard]] uint64_t word(int64_t index) const override {
    const int64_t ids = ids_before(index + 1) - ids_before(index);
    const int64_t wanted = drawn_before(index + 1) - drawn_before(index);
    const bool inverse = 2 * wanted > ids;
    // Floyd's way to draw a subset, with one draw for each member.
    Random random(make_key(key_, index));
    uint64_t bits = 0;
    for (int64_t last = inverse ? wanted : ids - wanted; last < ids; ++last) {
      const uint64_t bit = uint64_t{1} << random.below(last + 1);
      bits |= (bits & bit) != 0 ? uint64_t{1} << last : bit;
    }
    return inverse != others_ ? ~bits & low_bits(ids) : bits;
  }

  [[nodiscard]] int64_t kept_before(int64_t index) const override {
    return others_ ? ids_before(index) - drawn_before(index) : drawn_before(index);
  }

  [[nodiscard]] int64_t word_holding(int64_t kept) const override {
    // The drawn ids before an id are its share rounded down, and so the others its share rounded
    // up.
    const __int128_t id = others_ ? __int128_t{kept} * rows_ / (rows_ - drawn_)
                                  : ((__int128_t{kept + 1} * rows_) - 1) / drawn_;
    return static_cast<int64_t>(id / 64);
  }

  [[nodiscard]] std::string fingerprint() const override {
    return Fingerprint()
        .add(others_ ? "others" : "drawn")
        .add(drawn_)
        .add(static_cast<int64_t>(key_))
        .hex();
  }

 private:
  [[nodiscard]] int64_t ids_before(int64_t index) const { return std::min(64 * index, rows_); }
  [[nodiscard]] int64_t drawn_before(int64_t index) const {
    return static_cast<int64_t>(__int128_t{ids_before(index)} * drawn_ / rows_);
  }

  int64_t rows_;
  int64_t drawn_;
  bool others_;
  uint64_t key_;
};

int64_t sum(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
}

}  // namespace

SourcePtr split_source(SourcePtr origin, std::span<const int64_t> sizes, int64_t part,
                       std::optional<uint64_t> seed) {
  if (!seed || sizes[part] == 0) {
    const int64_t first = sum(sizes.first(part));
    return subset_source(std::move(origin),
                         std::make_shared<Consecutive>(Range{first, first + sizes[part]}));
  }
  // The parts are halved again and again, so that few views lie between a row and its file.
  while (sizes.size() > 1) {
    const int64_t half = std::ssize(sizes) / 2;
    const int64_t rows = sum(sizes);
    const bool later = part >= half;
    origin = subset_source(std::move(origin),
                           std::make_shared<Drawing>(rows, sum(sizes.first(half)), later,
                                                     make_key(kSplitStream, *seed, rows)));
    sizes = later ? sizes.subspan(half) : sizes.first(half);
    if (later) part -= half;
  }
  return origin;
}

}  // namespace headrace::formats
