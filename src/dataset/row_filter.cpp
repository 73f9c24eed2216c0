#include "dataset/row_filter.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/column_scan.h"
#include "dataset/mix/mixture.h"
#include "formats/views/bitmap.h"
#include "headrace/warning.h"

namespace headrace::dataset {
namespace {

Buffer test_rows(const Plan& plan, const RowFilter& filter) {
  const std::string& title = plan.source->manifest().title;
  if (!filter.computable) {
    fail<DataError>(
        "the files of '{}' have changed since the dataset was made, and its filter's function "
        "could not leave that process; make the dataset again",
        title);
  }
  const Buffer bitmap = allocate_buffer(formats::bitmap_bytes(plan.rows()));
  const std::span<uint64_t> words = bitmap.as<uint64_t>();
  std::ranges::fill(words, 0);
  std::mutex mutex;
  int64_t bad_rows = 0;
  std::string example;
  const auto skip = [&](std::string_view reason) {
    if (!filter.skip_bad_rows) {
      fail<DataError>("cannot filter: {}. Dataset.filter with on_error='skip' leaves out such rows",
                      reason);
    }
    const std::scoped_lock lock(mutex);
    if (bad_rows++ == 0) example = reason;
  };
  const auto visit = [&](const Tile& tile, const ReasonOf& reason_of) {
    const std::span<uint8_t> passed = tile.columns[0].values.as<uint8_t>();
    for (int64_t row = 0; tile.columns.size() > 1 && row < tile.ids.size(); ++row) {
      if (reason_of(row).empty()) continue;
      skip(reason_of(row));
      passed[row] = 0;
    }
    uint64_t bits = 0;
    for (int64_t id = tile.ids.begin; id < tile.ids.end; ++id) {
      bits |= static_cast<uint64_t>(passed[id - tile.ids.begin] != 0) << (id % 64);
      if (id % 64 == 63 || id + 1 == tile.ids.end)
        std::atomic_ref(words[id / 64]) |= std::exchange(bits, 0);
    }
  };
  scan_column(plan, filter.test,
              {"filtering " + title, filter.in_order, filter.test->lineage.costly_cache}, visit);
  if (bad_rows > 0)
    warn(fmt::format("filter() leaves out {} bad rows, such as this: {}", bad_rows, example));
  return bitmap;
}

}  // namespace

void filter_rows(Plan& plan, const RowFilter& filter) {
  require_unmixed(plan, "filter()");
  const formats::Manifest& manifest = plan.source->manifest();
  Fingerprint test;
  test.add("filter 1").add(manifest.fingerprint).add(filter.test->signature);
  test.add(static_cast<int64_t>(filter.skip_bad_rows));
  const std::string name = Fingerprint(test).add(plan.stamp).hex();
  const std::string place = fmt::format("{} {}", manifest.fingerprint, plan.logical.verbs.size());
  std::optional<Buffer> bitmap = plan.indexes.find(name);
  if (!bitmap && filter.in_order) bitmap = plan.indexes.find(place);
  if (!bitmap && scan_is_worth_caching(plan, filter.test)) {
    test.add(plan.source->identity() + Executor::whole({filter.test}).files_identity());
    bitmap = storage::cached_index(test.hex(), "a filter of " + manifest.title,
                                   [&] { return test_rows(plan, filter); });
  }
  if (!bitmap) bitmap = test_rows(plan, filter);
  if (bitmap->size() != formats::bitmap_bytes(plan.rows()))
    fail<IoError>("a cached filter of '{}' is damaged; run `headrace cache clear`", manifest.title);
  plan.indexes.carried[name] = [bytes = *bitmap] { return bytes; };
  if (filter.in_order) plan.ordered_filters[place] = *bitmap;
  const auto selection = formats::bitmap_selection(
      *bitmap, !filter.fingerprint.empty()
                   ? filter.fingerprint
                   : fmt::format("bits {:016x}", hash_bytes(bitmap->as<const std::byte>())));
  plan.add_view([selection](formats::SourcePtr source) {
    return formats::subset_source(std::move(source), selection);
  });
  if (!plan.open_stores) return;
  // The caches below must hold the draws that were judged, and must not fail on a row that is gone.
  plan.open_stores = [below = plan.open_stores](std::span<const int> wanted, StoreOpener opener) {
    opener.seed = 0;
    opener.skip_bad_rows = true;
    return below(wanted, opener);
  };
}

}  // namespace headrace::dataset
