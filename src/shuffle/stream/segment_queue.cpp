#include "shuffle/stream/segment_queue.h"

#include <algorithm>

namespace headrace::shuffle {

SegmentQueue::SegmentQueue(const order::StepSequence& sequence, SegmentLoader& loader,
                           const SegmentOptions& segment_options)
    : loader_(loader),
      limit_bytes_(segment_options.resident_bytes),
      mostly_waiting_(segment_options.mostly_waiting),
      walk_(sequence, segment_options.segment_rows),
      upcoming_(walk_.next()),
      global_step_(sequence.start().step) {
  // If the system refuses a thread, those already started must exit. So the lock is held, and
  // `stopping_` is set, until all have started.
  const std::scoped_lock lock(mutex_);
  admit();
  stopping_ = true;
  for (int i = 0; i < segment_options.threads; ++i) threads_.start("hr-load", [this] { work(); });
  stopping_ = false;
}

SegmentQueue::~SegmentQueue() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  startable_.notify_all();
}

void SegmentQueue::admit() {
  // Without this cap, a tiny dataset would fill a large memory limit with hundreds of epochs.
  constexpr size_t kMaxResident = 4096;
  for (; upcoming_; upcoming_ = walk_.next()) {
    const order::Segment& segment = *upcoming_;
    const int64_t bytes = loader_.bytes(segment);
    if (segment.first_global_step > global_step_ &&
        (resident_bytes_ + bytes > limit_bytes_ || resident_.size() >= kMaxResident ||
         (!resident_.empty() && segment.epoch > std::get<0>(resident_.begin()->first) + 1))) {
      return;
    }
    auto item = std::make_shared<Item>();
    item->segment = segment;
    item->bytes = bytes;
    item->number = admitted_++;
    item->chain = std::tuple_cat(std::tuple(segment.epoch), loader_.chain(segment));
    const Key key{segment.epoch, segment.run.lane, segment.run.items.begin};
    resident_bytes_ += bytes;
    resident_.emplace(key, item);
    by_last_step_.emplace(segment.last_global_step, key);
    unstarted_bytes_ += bytes;
    const auto [chain, first] = later_of_chains_.try_emplace(item->chain);
    first ? void(next_of_chains_.emplace(item->number, item)) : chain->second.push_back(item);
  }
}

/// Earlier segments may have turned out larger than the estimates by which this one was admitted.
bool SegmentQueue::can_start() const {
  if (next_of_chains_.empty()) return false;
  const Item& item = *next_of_chains_.begin()->second;
  return item.segment.first_global_step <= global_step_ ||
         resident_bytes_ - unstarted_bytes_ + item.bytes <= limit_bytes_;
}

/// A thread that finishes a segment goes on to the next one without sleeping. So a small backlog
/// far ahead of the consumers is left to the threads that are awake.
void SegmentQueue::wake_a_thread() {
  if (!can_start()) return;
  if (!mostly_waiting_ || loading_ == 0 || 4 * next_of_chains_.size() > resident_.size() ||
      next_of_chains_.begin()->first <= last_awaited_) {
    startable_.notify_one();
  }
}

void SegmentQueue::finish(Item& item) {
  const int64_t real_bytes = item.table ? item.table->bytes() : 0;
  if (real_bytes > item.bytes && item.segment.last_global_step >= global_step_) {
    resident_bytes_ += real_bytes - item.bytes;  // The size of ragged rows was an estimate.
    item.bytes = real_bytes;
  }
  item.done = true;
  const auto chain = later_of_chains_.find(item.chain);
  if (auto& later = chain->second; later.empty()) {
    later_of_chains_.erase(chain);
  } else {
    next_of_chains_.emplace(later.front()->number, later.front());
    later.pop_front();
  }
  loaded_.notify_all();
}

void SegmentQueue::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    startable_.wait(lock, [this] { return stopping_ || can_start(); });
    if (stopping_) return;
    const std::shared_ptr<Item> item = next_of_chains_.extract(next_of_chains_.begin()).mapped();
    unstarted_bytes_ -= item->bytes;
    ++loading_;
    wake_a_thread();
    lock.unlock();
    try {
      item->table = loader_.load(item->segment);
    } catch (...) {
      item->failure = std::current_exception();
    }
    lock.lock();
    --loading_;
    finish(*item);
  }
}

const SegmentQueue::Loaded& SegmentQueue::wait_for(int64_t epoch, int64_t lane,
                                                   int64_t first_item) {
  const Key key{epoch, lane, first_item};
  std::unique_lock lock(mutex_);
  wait_cancellably(loaded_, lock, [&] {
    const auto found = resident_.find(key);
    if (found == resident_.end()) return false;
    if (found->second->done) return true;
    last_awaited_ = std::max(last_awaited_, found->second->number);
    wake_a_thread();
    return false;
  });
  const Item& item = *resident_.at(key);
  if (item.failure) std::rethrow_exception(item.failure);
  return item;
}

void SegmentQueue::retire(int64_t global_step) {
  const std::scoped_lock lock(mutex_);
  global_step_ = global_step;
  while (!by_last_step_.empty() && by_last_step_.begin()->first < global_step) {
    const auto used = resident_.extract(by_last_step_.begin()->second);
    resident_bytes_ -= used.mapped()->bytes;
    by_last_step_.erase(by_last_step_.begin());
  }
  admit();
  wake_a_thread();
}

}  // namespace headrace::shuffle
