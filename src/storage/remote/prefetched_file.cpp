#include "storage/remote/prefetched_file.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include "core/memory/buffer_pool.h"
#include "core/thread/io_task.h"

namespace headrace::storage {
namespace {

/// One read of a byte range, which runs on an I/O thread.
class Request {
 public:
  Request(std::shared_ptr<const File> file, Range range, const BufferPool& pool)
      : range_(range),
        buffer_(pool.allocate(range.size())),
        task_([file = std::move(file), range, buffer = buffer_] {
          file->read(range.begin, buffer.as<std::byte>());
        }) {}

  [[nodiscard]] Range range() const { return range_; }

  /// Waits for the request to finish.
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

using RequestPtr = std::shared_ptr<const Request>;

/// A sliding window of requests that lie ahead of the reader of one `ReadRange`.
class Window {
 public:
  /// If `whole` is not null, it is a request that covers the whole range.
  Window(std::shared_ptr<const File> file, const ReadRange& read_range, int64_t request_bytes,
         BufferPool pool, RequestPtr whole)
      : file_(std::move(file)),
        read_range_(read_range),
        request_bytes_(request_bytes),
        pool_(std::move(pool)),
        requested_(whole ? whole->range().end : read_range.bytes.begin),
        position_(read_range.bytes.begin) {
    if (whole) requests_.push_back(std::move(whole));
    request_until(limit_for({position_, position_}));
  }

  void read(int64_t offset, std::span<std::byte> out) {
    const int64_t limit = limit_for({offset, offset + std::ssize(out)});
    move_to(offset, limit);
    while (!out.empty()) {
      const std::span<const std::byte> ready = requests_.front()->bytes_from(position_);
      const size_t count = std::min(ready.size(), out.size());
      std::copy_n(ready.begin(), count, out.begin());
      out = out.subspan(count);
      move_to(position_ + static_cast<int64_t>(count), limit);
    }
  }

 private:
  /// Returns the offset up to which it is worth fetching, given that the reader asks for `read`.
  [[nodiscard]] int64_t limit_for(Range read) const {
    // On the way to the wanted part, a reader hops from one page's header to the next.
    constexpr int64_t kLongHopBytes = 256 * kKiB;
    const Range& wanted = read_range_.wanted;
    const int64_t head_end = read_range_.bytes.begin + read_range_.head_bytes;
    // Once reads pass the estimated end, fetch further ahead the more the estimate was off.
    int64_t limit = std::max(wanted.end, read.end + (read.end - wanted.end));
    if (read.begin < wanted.begin && wanted.begin > head_end) {
      if (read.begin < head_end) limit = head_end;
      if (read.begin - position_ > kLongHopBytes) limit = read.end;
    }
    return std::max(read.end, std::min(limit, read_range_.bytes.end));
  }

  void move_to(int64_t offset, int64_t limit) {
    position_ = offset;
    while (!requests_.empty() && requests_.front()->range().end <= offset) requests_.pop_front();
    if (!requests_.empty() && requests_.front()->range().begin > offset) requests_.clear();
    if (requests_.empty()) requested_ = offset;
    request_until(limit);
  }

  void request_until(int64_t limit) {
    while (requested_ < limit && requests_.size() < FetchPlan::kRequestsAhead) {
      const Range range{requested_, std::min(requested_ + request_bytes_, limit)};
      requests_.push_back(std::make_shared<const Request>(file_, range, pool_));
      requested_ = range.end;
    }
  }

  std::shared_ptr<const File> file_;
  ReadRange read_range_;
  int64_t request_bytes_;
  BufferPool pool_;
  std::deque<RequestPtr> requests_;
  int64_t requested_;
  int64_t position_;
};

class View : public File {
 public:
  View(Window window, RequestPtr file_end)
      : window_(std::move(window)), file_end_(std::move(file_end)) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(mutex_);
    // That request detects a changed file, of which no byte may be returned.
    if (file_end_) file_end_->wait();
    file_end_ = nullptr;
    window_.read(offset, out);
  }

 private:
  mutable std::mutex mutex_;
  mutable Window window_;
  mutable RequestPtr file_end_;
};

}  // namespace

std::vector<std::shared_ptr<const File>> prefetch(const std::shared_ptr<const File>& file,
                                                  int64_t file_bytes,
                                                  std::span<const ReadRange> ranges,
                                                  const BufferPool& pool) {
  const FetchPlan plan(ranges, file_bytes);
  std::vector<RequestPtr> requests;
  requests.reserve(plan.requests.size());
  for (const Range& range : plan.requests) {
    requests.push_back(std::make_shared<const Request>(file, range, pool));
  }
  std::vector<std::shared_ptr<const File>> views;
  views.reserve(ranges.size());
  for (size_t i = 0; i < ranges.size(); ++i) {
    const FetchPlan::RangePlan& range_plan = plan.range_plans[i];
    Window window(file, ranges[i], range_plan.request_bytes, pool,
                  range_plan.request < 0 ? nullptr : requests[range_plan.request]);
    views.push_back(std::make_shared<View>(std::move(window), requests.back()));
  }
  return views;
}

}  // namespace headrace::storage
