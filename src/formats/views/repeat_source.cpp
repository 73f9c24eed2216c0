#include "formats/views/repeat_source.h"

#include <algorithm>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "formats/views/view_source.h"

namespace headrace::formats {
namespace {

constexpr int64_t kMaxBlocks = int64_t{1} << 26;

class RepeatSource : public ViewSource {
 public:
  RepeatSource(std::shared_ptr<const Source> origin, int64_t rows)
      : ViewSource(std::move(origin)), period_(origin_->manifest().rows()) {
    const Manifest& whole = origin_->manifest();
    if (rows / period_ > kMaxBlocks / whole.blocks()) {
      fail<ArgumentError>("{} copies of '{}' are too many; run more epochs instead", rows / period_,
                          whole.title);
    }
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

 private:
  [[nodiscard]] int64_t origin_id(int64_t id) const override { return id % period_; }

  int64_t period_;
};

}  // namespace

std::shared_ptr<const Source> repeat_source(std::shared_ptr<const Source> origin, int64_t rows) {
  if (rows == origin->manifest().rows()) return origin;
  return std::make_shared<RepeatSource>(std::move(origin), rows);
}

}  // namespace headrace::formats
