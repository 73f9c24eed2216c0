#include "storage/remote/prefetched_file.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include "core/memory/buffer_pool.h"
#include "core/thread/io_task.h"

namespace headrace::storage {
namespace {

/// One request.
class Piece {
 public:
  Piece(std::shared_ptr<const File> file, Range range, const BufferPool& pool)
      : range_(range),
        buffer_(pool.allocate(range.size())),
        task_([file = std::move(file), range, buffer = buffer_] {
          file->read(range.begin, buffer.as<std::byte>());
        }) {}

  [[nodiscard]] Range range() const { return range_; }

  /// Waits for them.
  [[nodiscard]] std::span<const std::byte> bytes_from(int64_t offset) const {
    task_.wait();
    return buffer_.as<const std::byte>().subspan(offset - range_.begin);
  }

  void wait() const { task_.wait(); }

 private:
  Range range_;
  Buffer buffer_;
  IoTask task_;
};

using PiecePtr = std::shared_ptr<const Piece>;

/// The pieces of one stretch that lie ahead of its reader.
class Window {
 public:
  /// `whole`, if not null, holds all of the stretch.
  Window(std::shared_ptr<const File> file, const ReadRange& stretch, int64_t piece_bytes,
         BufferPool pool, PiecePtr whole)
      : file_(std::move(file)),
        stretch_(stretch),
        piece_bytes_(piece_bytes),
        pool_(std::move(pool)),
        requested_(whole ? whole->range().end : stretch.bytes.begin),
        position_(stretch.bytes.begin) {
    if (whole) pieces_.push_back(std::move(whole));
    request_until(limit_for({position_, position_}));
  }

  void read(int64_t offset, std::span<std::byte> out) {
    const int64_t limit = limit_for({offset, offset + std::ssize(out)});
    move_to(offset, limit);
    while (!out.empty()) {
      const std::span<const std::byte> ready = pieces_.front()->bytes_from(position_);
      const size_t count = std::min(ready.size(), out.size());
      std::copy_n(ready.begin(), count, out.begin());
      out = out.subspan(count);
      move_to(position_ + static_cast<int64_t>(count), limit);
    }
  }

 private:
  /// How far it pays to fetch, given that `read` is asked for.
  [[nodiscard]] int64_t limit_for(Range read) const {
    // On the way to the wanted part, a reader hops from one page's header to the next.
    constexpr int64_t kLongHopBytes = 256 * kKiB;
    const Range& wanted = stretch_.wanted;
    const int64_t head_end = stretch_.bytes.begin + stretch_.head_bytes;
    // Beyond the estimate, the further it was off, the further to look.
    int64_t limit = std::max(wanted.end, read.end + (read.end - wanted.end));
    if (read.begin < wanted.begin && wanted.begin > head_end) {
      if (read.begin < head_end) limit = head_end;
      if (read.begin - position_ > kLongHopBytes) limit = read.end;
    }
    return std::max(read.end, std::min(limit, stretch_.bytes.end));
  }

  void move_to(int64_t offset, int64_t limit) {
    position_ = offset;
    while (!pieces_.empty() && pieces_.front()->range().end <= offset) pieces_.pop_front();
    if (!pieces_.empty() && pieces_.front()->range().begin > offset) pieces_.clear();
    if (pieces_.empty()) requested_ = offset;
    request_until(limit);
  }

  void request_until(int64_t limit) {
    while (requested_ < limit && pieces_.size() < FetchPlan::kPiecesAhead) {
      const Range range{requested_, std::min(requested_ + piece_bytes_, limit)};
      pieces_.push_back(std::make_shared<const Piece>(file_, range, pool_));
      requested_ = range.end;
    }
  }

  std::shared_ptr<const File> file_;
  ReadRange stretch_;
  int64_t piece_bytes_;
  BufferPool pool_;
  std::deque<PiecePtr> pieces_;
  int64_t requested_;
  int64_t position_;
};

class View : public File {
 public:
  View(Window window, PiecePtr file_end)
      : window_(std::move(window)), file_end_(std::move(file_end)) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(mutex_);
    if (file_end_) file_end_->wait();  // Nothing of a changed file may be given out.
    file_end_ = nullptr;
    window_.read(offset, out);
  }

 private:
  mutable std::mutex mutex_;
  mutable Window window_;
  mutable PiecePtr file_end_;
};

}  // namespace

std::vector<std::shared_ptr<const File>> prefetch(const std::shared_ptr<const File>& file,
                                                  int64_t file_bytes,
                                                  std::span<const ReadRange> ranges,
                                                  const BufferPool& pool) {
  const FetchPlan plan(ranges, file_bytes);
  std::vector<PiecePtr> requests;
  requests.reserve(plan.requests.size());
  for (const Range& range : plan.requests) {
    requests.push_back(std::make_shared<const Piece>(file, range, pool));
  }
  std::vector<std::shared_ptr<const File>> views;
  views.reserve(ranges.size());
  for (size_t i = 0; i < ranges.size(); ++i) {
    const FetchPlan::Way& way = plan.ways[i];
    Window window(file, ranges[i], way.piece_bytes, pool,
                  way.request < 0 ? nullptr : requests[way.request]);
    views.push_back(std::make_shared<View>(std::move(window), requests.back()));
  }
  return views;
}

}  // namespace headrace::storage
