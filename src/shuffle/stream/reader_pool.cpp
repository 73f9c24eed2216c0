#include "shuffle/stream/reader_pool.h"

#include <algorithm>

namespace headrace::shuffle {

std::unique_ptr<dataset::ScanReader> ReaderPool::choose(int64_t id) {
  const std::scoped_lock lock(mutex_);
  ++loans_;
  auto found = std::ranges::find_if(shelf_, [&](const Shelved& shelved) {
    const Range ahead = shelved.reader->ahead();
    return ahead.size() > 0 && ahead.begin == id;
  });
  if (found == shelf_.end()) {
    found = std::ranges::find_if(shelf_, [&](const Shelved& shelved) {
      return shelved.reader->ahead().size() == 0 || loans_ - shelved.since > patience_;
    });
  }
  if (found == shelf_.end() && (readers_ < capacity_ || shelf_.empty())) {
    ++readers_;
    return std::make_unique<dataset::ScanReader>(pipeline_, metrics_);
  }
  // Lanes take turns, so the reader shelved last is the one whose lane comes round last.
  if (found == shelf_.end()) --found;
  std::unique_ptr<dataset::ScanReader> reader = std::move(found->reader);
  shelf_.erase(found);
  return reader;
}

ReaderPool::Handle ReaderPool::borrow(int64_t id) {
  return {choose(id).release(), [this](dataset::ScanReader* reader) {
            const std::scoped_lock lock(mutex_);
            shelf_.push_back({std::unique_ptr<dataset::ScanReader>(reader), loans_});
          }};
}

}  // namespace headrace::shuffle
