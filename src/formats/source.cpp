#include "formats/source.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace headrace::formats {
namespace {

class TakingScanner : public Scanner {
 public:
  TakingScanner(const Source& source, int64_t first, std::span<const int> columns, BufferPool pool)
      : source_(source),
        next_(first),
        columns_(columns.begin(), columns.end()),
        pool_(std::move(pool)) {}

  void next(int64_t rows, std::span<Column> out) override {
    std::vector<int64_t> ids(rows);
    std::iota(ids.begin(), ids.end(), next_);
    next_ += rows;
    source_.take(ids, columns_, out, pool_);
  }

 private:
  const Source& source_;
  int64_t next_;
  std::vector<int> columns_;
  BufferPool pool_;
};

}  // namespace

int64_t Manifest::block_of(int64_t id) const {
  return std::ranges::upper_bound(block_starts, id) - block_starts.begin() - 1;
}

std::unique_ptr<Scanner> Source::scan(Range ids, std::span<const int> columns,
                                      const BufferPool& pool) const {
  return std::make_unique<TakingScanner>(*this, ids.begin, columns, pool);
}

int64_t Source::scanner_bytes(std::span<const int> /*columns*/) const {
  return 0;
}

void Source::take(std::span<const int64_t> /*ids*/, std::span<const int> /*columns*/,
                  std::span<Column> /*out*/, const BufferPool& /*pool*/) const {
  throw std::logic_error("take() was called on a source without random access");
}

}  // namespace headrace::formats
