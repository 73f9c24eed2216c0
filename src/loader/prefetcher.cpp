#include "loader/prefetcher.h"

#include <algorithm>

namespace headrace::loader {

Prefetcher::Prefetcher(const BatchSpec& recipe, const order::StepSequence& sequence,
                       shuffle::RowProvider& provider, dataset::StageMetrics& metrics,
                       Settings settings)
    : recipe_(recipe),
      sequence_(sequence),
      provider_(provider),
      metrics_(metrics),
      settings_(settings),
      consumer_pool_(settings.thread_pool_bytes),
      next_tick_(sequence.start().step),
      unfinished_tick_(next_tick_) {
  // Held so that, if the system refuses a thread, those before it see `stopping_` first.
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  const int threads = std::max(settings.threads - (settings.brief ? 1 : 0), 1);
  for (int i = 0; i < threads; ++i) threads_.start("hr-batch", [this] { work(); });
  stopping_ = false;
}

Prefetcher::~Prefetcher() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  work_added_.notify_all();
}

bool Prefetcher::has_work() const {
  return (!slots_.empty() && slots_.back()->started < slots_.back()->pieces) || has_room();
}

bool Prefetcher::has_room() const {
  const int64_t depth = std::max<int64_t>(settings_.depth, demanded_ ? 1 : 0);
  return std::ssize(slots_) < depth && sequence_.has(next_tick_ + std::ssize(slots_));
}

int64_t Prefetcher::fill_pieces(Slot& slot, int64_t piece, const BufferPool& pool) {
  int64_t count = 0;
  for (; piece < slot.pieces; piece = slot.started++, ++count) {
    try {
      if (piece < slot.failed_piece) slot.draft.fill(piece, provider_, pool, metrics_);
    } catch (...) {
      // The earliest failure is kept, so that the error does not depend on the threads' timing.
      const std::scoped_lock lock(mutex_);
      if (piece < slot.failed_piece) {
        slot.failure = std::current_exception();
        slot.failed_piece = piece;
      }
    }
  }
  return count;
}

void Prefetcher::end_pieces(Slot& slot, int64_t count) {
  slot.ended += count;
  if (slot.ended < slot.pieces) return;
  const int64_t before = unfinished_tick_;
  while (unfinished_tick_ - next_tick_ < std::ssize(slots_)) {
    const Slot& oldest = *slots_[unfinished_tick_ - next_tick_];
    if (oldest.ended < oldest.pieces) break;
    ++unfinished_tick_;
  }
  if (unfinished_tick_ == before) return;
  provider_.retire(unfinished_tick_);
  if (demanded_) step_ready_.notify_one();
}

void Prefetcher::take_turn(std::unique_lock<std::mutex>& lock, const BufferPool& pool) {
  if ((slots_.empty() || slots_.back()->started >= slots_.back()->pieces) && has_room()) {
    slots_.push_back(std::make_unique<Slot>(recipe_, sequence_, next_tick_ + std::ssize(slots_)));
  }
  // A piece that is claimed and not yet ended keeps its slot alive.
  Slot& slot = *slots_.back();
  const int64_t piece = slot.started++;
  if (piece >= slot.pieces) return;
  const bool more = has_work();
  lock.unlock();
  if (more) work_added_.notify_one();
  const int64_t count = fill_pieces(slot, piece, pool);
  lock.lock();
  end_pieces(slot, count);
}

void Prefetcher::work() {
  const BufferPool pool(settings_.thread_pool_bytes);
  std::unique_lock lock(mutex_);
  while (true) {
    work_added_.wait(lock, [this] { return stopping_ || has_work(); });
    if (stopping_) return;
    take_turn(lock, pool);
  }
}

FinishedStep Prefetcher::next() {
  std::unique_lock lock(mutex_);
  while (settings_.brief && unfinished_tick_ == next_tick_ && has_work()) {
    take_turn(lock, consumer_pool_);
  }
  if (unfinished_tick_ == next_tick_) {
    demanded_ = true;
    work_added_.notify_one();
    wait_cancellably(step_ready_, lock, [this] { return unfinished_tick_ > next_tick_; });
  }
  demanded_ = false;
  const std::unique_ptr<Slot> slot = std::move(slots_.front());
  slots_.pop_front();
  ++next_tick_;
  // Waking a thread costs as much as a small batch, so a deep queue is refilled in bursts.
  const bool refill = settings_.depth - std::ssize(slots_) > settings_.depth / 4;
  lock.unlock();
  if (refill) work_added_.notify_one();
  if (slot->failure) {
    failed_ = true;
    std::rethrow_exception(slot->failure);
  }
  return slot->draft.finish();
}

}  // namespace headrace::loader
