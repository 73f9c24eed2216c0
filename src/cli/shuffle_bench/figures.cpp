#include "shuffle_bench/figures.h"

#include <fmt/format.h>

#include "headrace/error.h"

namespace headrace::cli {

void TrialFigures::end_epoch(int64_t index, const KeyTally& expected) {
  EpochFigures& epoch = epochs[index];
  for (const ConsumerFigures& consumer : epoch.consumers) epoch.delivery.add(consumer.delivery);
  if (epoch.delivery.keys == expected) return;
  throw DataError(fmt::format(
      "epoch {} delivered {} rows, but not each key from 0 to {} once. If the table is old, it may "
      "be incomplete: generate it again",
      index, epoch.delivery.keys.rows, expected.rows - 1));
}

void TrialFigures::add_up() {
  for (const EpochFigures& epoch : epochs) {
    seconds += epoch.seconds;
    epoch_seconds.add(epoch.seconds);
    work.add(epoch.work);
    delivery.add(epoch.delivery);
  }
}

}  // namespace headrace::cli
