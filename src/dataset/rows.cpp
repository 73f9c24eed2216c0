#include <algorithm>
#include <map>

#include "core/column/padding.h"
#include "core/column/row_copy.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "dataset/mix/mixture.h"
#include "dataset/plan.h"
#include "dataset/plan_source.h"
#include "headrace/map.h"
#include "headrace/warning.h"

// Reads a few rows at once, on the caller's thread and without a loader.
namespace headrace::dataset {
namespace {

enum class KeptNulls : uint8_t { kNone, kVerbatim, kAll };

class RowReader {
 public:
  RowReader(const Plan& plan, KeptNulls kept)
      : source_(*plan.source),
        mixture_(plan.mixture),
        all_rows_(plan.epoch_rows()),
        schema_(std::make_shared<const Schema>(schema_of(plan.columns))) {
    require_readable(plan.columns);
    Executor executor = Executor::whole(plan.columns);
    if (kept == KeptNulls::kVerbatim) executor = executor.keeping_verbatim_nulls();
    if (kept == KeptNulls::kAll) executor = executor.keeping_nulls();
    executor_ = std::make_shared<const Executor>(std::move(executor));
  }

  /// Returns the good rows at some positions of an epoch without a shuffle. No batch is empty.
  std::vector<Batch> read(Range positions) {
    return mixture_ ? read_mixed(*mixture_, positions) : read_ids(positions);
  }

  /// Returns the first `rows` good rows, or as many as come before very many bad ones.
  std::vector<Batch> read_first(int64_t rows) {
    constexpr int64_t kMaxBadRows = 1000;
    const int64_t end = std::min(all_rows_, std::min(rows, all_rows_) + kMaxBadRows);
    std::vector<Batch> batches;
    for (int64_t id = 0; rows > 0 && id < end;) {
      const Range ids{id, id + std::min(rows, end - id)};
      for (Batch& batch : read(ids)) rows -= batches.emplace_back(std::move(batch)).rows;
      id = ids.end;
    }
    if (batches.empty() && bad_rows > 0)
      fail<DataError>("the first rows are all bad: {}", first_reason);
    return batches;
  }

  [[nodiscard]] Batch join(const std::vector<Batch>& batches) const {
    int64_t rows = 0;
    for (const Batch& batch : batches) rows += batch.rows;
    Batch joined{schema_, {}, pool_.allocate(8 * rows), rows, rows};
    for (const Field& field : *schema_) {
      joined.columns.push_back(allocate_column(field, rows, pool_));
      if (field.ragged()) joined.columns.back().cells.resize(rows);
    }
    if (mixture_) joined.sources = pool_.allocate(4 * rows);
    int64_t first = 0;
    for (const Batch& batch : batches) {
      if (mixture_)
        std::ranges::copy(batch.sources.as<int32_t>(),
                          joined.sources.as<int32_t>().begin() + first);
      const std::vector<int64_t> places = consecutive(first, batch.rows);
      for (size_t i = 0; i < schema_->size(); ++i)
        scatter_rows(batch.columns[i], (*schema_)[i], places, joined.columns[i]);
      std::ranges::copy(batch.ids.as<int64_t>(), joined.ids.as<int64_t>().begin() + first);
      first += batch.rows;
    }
    return joined;
  }

  int64_t bad_rows = 0;
  std::string first_reason;

 private:
  std::vector<Batch> read_ids(Range ids) {
    const formats::Manifest& manifest = source_.manifest();
    std::vector<Batch> batches;
    while (ids.size() > 0) {
      check_cancelled();
      const int64_t end = std::min(ids.end, manifest.block_ids(manifest.block_of(ids.begin)).end);
      if (Batch batch = read_in_block({ids.begin, end}); batch.rows > 0)
        batches.push_back(std::move(batch));
      ids.begin = end;
    }
    return batches;
  }

  /// Reads each run of consecutive ids once, and returns each good row as a batch by itself.
  std::map<int64_t, Batch> read_each(std::vector<int64_t> ids) {
    std::ranges::sort(ids);
    std::map<int64_t, Batch> by_id;
    for (size_t first = 0, end = 0; first < ids.size(); first = end) {
      for (++end; end < ids.size() && ids[end] <= ids[end - 1] + 1;) ++end;
      for (const Batch& batch : read_ids({ids[first], ids[end - 1] + 1})) {
        for (int64_t row = 0; row < batch.rows; ++row) {
          Batch& one = by_id[batch.ids.as<int64_t>()[row]] = {schema_, {}, {}, 1, 1};
          for (size_t i = 0; i < schema_->size(); ++i)
            one.columns.push_back(gather_rows(batch.columns[i], (*schema_)[i], {&row, 1}, pool_));
        }
      }
    }
    return by_id;
  }

  std::vector<Batch> read_mixed(const Mixture& mixture, Range positions) {
    const order::MixOrder order(mixture.first_cursor(Shuffle::kNone, 0, 0, 0), mixture.rows);
    const Buffer ids = pool_.allocate(8 * positions.size());
    const Buffer sources = pool_.allocate(4 * positions.size());
    std::vector<int64_t> counts(positions.size());
    const order::PickedRows picked{ids.as<int64_t>(), sources.as<int32_t>(), counts};
    order.pick(0, positions, picked);
    const std::map<int64_t, Batch> by_id = read_each({picked.ids.begin(), picked.ids.end()});
    std::vector<Batch> batches;
    for (int64_t row = 0; row < positions.size(); ++row) {
      const auto found = by_id.find(picked.ids[row]);
      if (found == by_id.end()) continue;
      batches.push_back(found->second);
      batches.back().ids = ids.slice(8 * row, 8);
      batches.back().sources = sources.slice(4 * row, 4);
    }
    order.identify(picked, {});
    mixture.to_keys(picked.sources);
    return batches;
  }

  Batch read_in_block(Range ids) {
    std::vector<Column> columns;
    for (const Field& field : *schema_)
      columns.push_back(allocate_column(field, ids.size(), pool_));
    const std::unique_ptr<formats::Scanner> scanner = plan_scanner(source_, executor_, ids, pool_);
    scanner->next(ids.size(), columns);
    std::vector<int64_t> good = consecutive(0, ids.size());
    for (size_t i = 0; !columns.empty() && i < columns.front().gaps.size(); ++i) {
      const MissingValue& gap = columns.front().gaps[i];
      if (gap.damage.empty()) continue;
      good[gap.row] = -1;
      if (bad_rows++ == 0) first_reason = gap.damage;
    }
    std::erase(good, -1);
    const int64_t rows = std::ssize(good);
    Batch batch{schema_, {}, pool_.allocate(8 * rows), rows, rows};
    for (size_t i = 0; i < columns.size(); ++i)
      copy_cells(batch.columns.emplace_back(gather_rows(columns[i], (*schema_)[i], good, pool_)),
                 pool_);
    std::ranges::transform(good, batch.ids.as<int64_t>().begin(),
                           [&](int64_t row) { return ids.begin + row; });
    return batch;
  }

  const formats::Source& source_;
  std::shared_ptr<const Mixture> mixture_;
  int64_t all_rows_;
  std::shared_ptr<const Schema> schema_;
  std::shared_ptr<const Executor> executor_;
  BufferPool pool_{0};
};

}  // namespace
}  // namespace headrace::dataset

namespace headrace {

std::vector<Batch> Dataset::head(int64_t rows) const {
  return dataset::RowReader(*plan_, dataset::KeptNulls::kNone).read_first(rows);
}

std::vector<Batch> first_map_inputs(const Dataset& dataset, int64_t rows) {
  return dataset::RowReader(*dataset.plan(), dataset::KeptNulls::kVerbatim).read_first(rows);
}

Batch Dataset::first_rows(int64_t rows) const {
  if (rows < 0) fail<ArgumentError>("head takes 0 rows or more, not {}", rows);
  dataset::RowReader reader(*plan_, dataset::KeptNulls::kAll);
  Batch batch = reader.join(reader.read_first(rows));
  core::pad_to_longest(batch, BufferPool(0));
  if (reader.bad_rows > 0) {
    warn(fmt::format("head() leaves out {} bad rows; the first: {}", reader.bad_rows,
                     reader.first_reason));
  }
  return batch;
}

Batch Dataset::slice(int64_t first, int64_t rows) const {
  if (first < 0 || rows < 0 || first > size() - rows) {
    fail<ArgumentError>("cannot read {} rows from row {}: the dataset has {}", rows, first, size());
  }
  dataset::RowReader reader(*plan_, dataset::KeptNulls::kAll);
  const std::vector<Batch> batches = reader.read({first, first + rows});
  if (reader.bad_rows > 0) throw DataError(reader.first_reason);
  return reader.join(batches);
}

}  // namespace headrace
