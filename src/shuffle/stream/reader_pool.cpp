#include "shuffle/stream/reader_pool.h"

#include <algorithm>

namespace headrace::shuffle {

std::unique_ptr<dataset::ScanReader> ReaderPool::choose(int64_t id) {
  const std::scoped_lock lock(mutex_);
  ++borrows_;
  auto found = std::ranges::find_if(idle_, [&](const IdleReader& idle) {
    const Range ahead = idle.reader->ahead();
    return ahead.size() > 0 && ahead.begin == id;
  });
  if (found == idle_.end()) {
    found = std::ranges::find_if(idle_, [&](const IdleReader& idle) {
      return idle.reader->ahead().size() == 0 || borrows_ - idle.since > max_idle_borrows_;
    });
  }
  if (found == idle_.end() && (readers_ < capacity_ || idle_.empty())) {
    ++readers_;
    return std::make_unique<dataset::ScanReader>(pipeline_, metrics_);
  }
  // Lanes are read round-robin, so the reader that was returned last is the one that is needed
  // last.
  if (found == idle_.end()) --found;
  std::unique_ptr<dataset::ScanReader> reader = std::move(found->reader);
  idle_.erase(found);
  return reader;
}

ReaderPool::Handle ReaderPool::borrow(int64_t id) {
  return {choose(id).release(), [this](dataset::ScanReader* reader) {
            const std::scoped_lock lock(mutex_);
            idle_.push_back({std::unique_ptr<dataset::ScanReader>(reader), borrows_});
          }};
}

}  // namespace headrace::shuffle
