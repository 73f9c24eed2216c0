#include "formats/views/bitmap.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

namespace headrace::formats {
namespace {

class Bitmap : public Selection {
 public:
  Bitmap(Buffer words, std::string fingerprint)
      : owner_(std::move(words)),
        words_(owner_.as<const uint64_t>()),
        fingerprint_(std::move(fingerprint)) {
    int64_t kept = 0;
    for (size_t i = 0; i < words_.size(); ++i) {
      if (i % kGroupWords == 0) kept_before_group_.push_back(kept);
      kept += std::popcount(words_[i]);
    }
  }

  [[nodiscard]] uint64_t word(int64_t index) const override { return words_[index]; }

  [[nodiscard]] int64_t kept_before(int64_t index) const override {
    int64_t kept = kept_before_group_[index / kGroupWords];
    for (int64_t i = index - (index % kGroupWords); i < index; ++i)
      kept += std::popcount(words_[i]);
    return kept;
  }

  [[nodiscard]] int64_t word_holding(int64_t kept) const override {
    const auto group = std::prev(std::ranges::upper_bound(kept_before_group_, kept));
    int64_t index = (group - kept_before_group_.begin()) * kGroupWords;
    for (kept -= *group; kept >= std::popcount(words_[index]); ++index) {
      kept -= std::popcount(words_[index]);
    }
    return index;
  }

  [[nodiscard]] std::string fingerprint() const override { return fingerprint_; }

 private:
  static constexpr int64_t kGroupWords = 8;

  Buffer owner_;
  std::span<const uint64_t> words_;
  std::string fingerprint_;
  std::vector<int64_t> kept_before_group_;
};

}  // namespace

std::shared_ptr<const Selection> bitmap_selection(Buffer words, std::string fingerprint) {
  return std::make_shared<Bitmap>(std::move(words), std::move(fingerprint));
}

}  // namespace headrace::formats
