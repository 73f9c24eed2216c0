#include "formats/cycled_source.h"

#include <algorithm>

#include "core/fail.h"
#include "core/fingerprint.h"

namespace headrace {
namespace {

constexpr int64_t kMostBlocks = int64_t{1} << 26;

class CycledSource : public Source {
 public:
  CycledSource(std::shared_ptr<const Source> origin, int64_t rows)
      : origin_(std::move(origin)), period_(origin_->manifest().rows()) {
    const Manifest& whole = origin_->manifest();
    if (rows / period_ > kMostBlocks / whole.blocks()) {
      fail<ArgumentError>("{} copies of '{}' are too many; run more epochs instead", rows / period_,
                          whole.title);
    }
    manifest_ = whole;
    manifest_.block_starts = {0};
    for (int64_t block = 0; manifest_.rows() < rows; block = (block + 1) % whole.blocks()) {
      manifest_.block_starts.push_back(
          std::min(manifest_.rows() + whole.block_ids(block).size(), rows));
    }
    manifest_.fingerprint = Fingerprint().add(whole.fingerprint).add(rows).hex();
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    const int64_t begin = ids.begin % period_;
    return origin_->scan({begin, begin + ids.size()}, columns, pool);
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    return origin_->scanner_bytes(columns);
  }

  [[nodiscard]] int64_t cell_bytes(int64_t block, int column) const override {
    return origin_->cell_bytes(block % origin_->manifest().blocks(), column);
  }

  [[nodiscard]] uint8_t value_width(int column) const override {
    return origin_->value_width(column);
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    std::vector<int64_t> own(ids.begin(), ids.end());
    for (int64_t& id : own) id %= period_;
    origin_->take(own, columns, out, pool);
  }

  [[nodiscard]] std::string identity() const override {
    return Fingerprint().add(origin_->identity()).add(manifest_.rows()).hex();
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    return origin_->locate(id % period_);
  }

 private:
  std::shared_ptr<const Source> origin_;
  int64_t period_;
};

}  // namespace

std::shared_ptr<const Source> cycled_source(std::shared_ptr<const Source> origin, int64_t rows) {
  if (rows == origin->manifest().rows()) return origin;
  return std::make_shared<CycledSource>(std::move(origin), rows);
}

}  // namespace headrace
