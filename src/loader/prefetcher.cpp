#include "loader/prefetcher.h"

#include <algorithm>

namespace headrace::loader {

Prefetcher::Prefetcher(const BatchSpec& spec, const order::StepSequence& sequence,
                       shuffle::RowProvider& provider, dataset::StageMetrics& metrics,
                       Settings settings)
    : spec_(spec),
      sequence_(sequence),
      provider_(provider),
      metrics_(metrics),
      settings_(settings),
      consumer_pool_(settings.thread_pool_bytes),
      next_global_step_(sequence.start().step),
      first_unfinished_(next_global_step_) {
  // If the system refuses a thread, those already started must exit. So the lock is held, and
  // `stopping_` is set, until all have started.
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  const int threads = std::max(settings.threads - (settings.consumer_helps ? 1 : 0), 1);
  for (int i = 0; i < threads; ++i) threads_.start("hr-batch", [this] { work(); });
  stopping_ = false;
}

Prefetcher::~Prefetcher() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  work_added_.notify_all();
}

bool Prefetcher::has_work() const {
  return (!slots_.empty() && slots_.back()->started < slots_.back()->chunks) || has_room();
}

bool Prefetcher::has_room() const {
  if (spec_.allocator && allocated_.empty()) return false;
  if (ready_cell_bytes_ > settings_.ready_cell_bytes) return false;
  const int64_t depth = std::max<int64_t>(settings_.depth, demanded_ ? 1 : 0);
  return std::ssize(slots_) < depth && sequence_.has(next_global_step_ + std::ssize(slots_));
}

int64_t Prefetcher::fill_chunks(Slot& slot, int64_t chunk, const BufferPool& pool) {
  int64_t count = 0;
  for (; chunk < slot.chunks; chunk = slot.started++, ++count) {
    try {
      if (chunk < slot.failed_chunk) slot.builder.fill(chunk, provider_, pool, metrics_);
    } catch (...) {
      // The earliest failure is kept, so that the error does not depend on the threads' timing.
      const std::scoped_lock lock(mutex_);
      if (chunk < slot.failed_chunk) {
        slot.failure = std::current_exception();
        slot.failed_chunk = chunk;
      }
    }
  }
  return count;
}

void Prefetcher::end_chunks(Slot& slot, int64_t count) {
  slot.ended += count;
  if (slot.ended < slot.chunks) return;
  ready_cell_bytes_ += slot.builder.cell_bytes();
  const int64_t before = first_unfinished_;
  while (first_unfinished_ - next_global_step_ < std::ssize(slots_)) {
    const Slot& oldest = *slots_[first_unfinished_ - next_global_step_];
    if (oldest.ended < oldest.chunks) break;
    ++first_unfinished_;
  }
  if (first_unfinished_ == before) return;
  provider_.retire(first_unfinished_);
  if (demanded_) step_ready_.notify_one();
}

/// The allocator may need a lock of the consumer's, such as Python's, so the threads never call it.
/// One slot more than the depth lets them go on as soon as the consumer has taken a batch.
void Prefetcher::allocate_ahead(std::unique_lock<std::mutex>& lock) {
  while (true) {
    const int64_t ahead = std::ssize(slots_) + std::ssize(allocated_);
    const int64_t global_step = next_global_step_ + ahead;
    if (ahead > settings_.depth || !sequence_.has(global_step)) return;
    lock.unlock();
    auto slot = std::make_unique<Slot>(spec_, sequence_, global_step);
    slot->builder.use_allocator();
    lock.lock();
    allocated_.push_back(std::move(slot));
    if (slots_.empty()) work_added_.notify_one();
  }
}

std::unique_ptr<Prefetcher::Slot> Prefetcher::new_slot() {
  if (!spec_.allocator) {
    return std::make_unique<Slot>(spec_, sequence_, next_global_step_ + std::ssize(slots_));
  }
  std::unique_ptr<Slot> slot = std::move(allocated_.front());
  allocated_.pop_front();
  return slot;
}

void Prefetcher::work_on_batch(std::unique_lock<std::mutex>& lock, const BufferPool& pool) {
  if ((slots_.empty() || slots_.back()->started >= slots_.back()->chunks) && has_room()) {
    slots_.push_back(new_slot());
  }
  // A slot stays alive while any of its chunks is started and not yet ended.
  Slot& slot = *slots_.back();
  const int64_t chunk = slot.started++;
  if (chunk >= slot.chunks) return;
  const bool more = has_work();
  lock.unlock();
  if (more) work_added_.notify_one();
  const int64_t count = fill_chunks(slot, chunk, pool);
  lock.lock();
  end_chunks(slot, count);
}

void Prefetcher::work() {
  const BufferPool pool(settings_.thread_pool_bytes);
  std::unique_lock lock(mutex_);
  while (true) {
    work_added_.wait(lock, [this] { return stopping_ || has_work(); });
    if (stopping_) return;
    work_on_batch(lock, pool);
  }
}

FinishedStep Prefetcher::next() {
  std::unique_lock lock(mutex_);
  if (spec_.allocator) allocate_ahead(lock);
  while (settings_.consumer_helps && first_unfinished_ == next_global_step_ && has_work()) {
    work_on_batch(lock, consumer_pool_);
  }
  if (first_unfinished_ == next_global_step_) {
    demanded_ = true;
    work_added_.notify_one();
    wait_cancellably(step_ready_, lock, [this] { return first_unfinished_ > next_global_step_; });
  }
  demanded_ = false;
  const std::unique_ptr<Slot> slot = std::move(slots_.front());
  slots_.pop_front();
  ++next_global_step_;
  ready_cell_bytes_ -= slot->builder.cell_bytes();
  // Waking a thread costs as much as a small batch, so a deep queue is refilled in bursts.
  const bool refill = settings_.depth - std::ssize(slots_) > settings_.depth / 4;
  lock.unlock();
  if (refill) work_added_.notify_one();
  if (slot->failure) {
    failed_ = true;
    std::rethrow_exception(slot->failure);
  }
  return slot->builder.finish();
}

}  // namespace headrace::loader
