#include "preview/row_sample.h"

#include <algorithm>

#include "core/fail.h"
#include "core/random.h"
#include "core/thread/cancellation.h"

namespace headrace::preview {
namespace {

/// A source without random access reads a block from its start, which is quick if the block is
/// local and small.
bool rows_are_cheap(const formats::Manifest& manifest) {
  constexpr int64_t kMaxBlockBytes = 128 * kMiB;
  const int64_t block_rows = manifest.rows() / std::max<int64_t>(manifest.blocks(), 1);
  return manifest.random_access ||
         (!manifest.remote && block_rows <= kMaxBlockBytes / (manifest.row_bytes + 1));
}

}  // namespace

RowSample::RowSample(const Plan& plan, std::vector<dataset::NodePtr> columns, uint64_t seed)
    : source_(*plan.source),
      executor_(dataset::Executor::whole(std::move(columns))),
      seed_(seed),
      spreads_(rows_are_cheap(source_.manifest())) {}

void RowSample::visit(int64_t rows, const Visit& visit) {
  constexpr int64_t kMaxTries = 16;
  const int64_t all = source_.manifest().rows();
  rows = std::min(rows, all);
  if (!spreads_) {
    const int64_t end = std::min(all, rows * kMaxTries);
    for (int64_t id = 0; rows > 0 && id < end; ++id) rows -= try_row(id, visit) ? 1 : 0;
    return;
  }
  const auto start_of = [&](int64_t part) {
    return static_cast<int64_t>(static_cast<__int128_t>(all) * part / rows);
  };
  for (int64_t part = 0; part < rows; ++part) {
    const Range ids{start_of(part), start_of(part + 1)};
    const auto first = static_cast<int64_t>(Random(make_key(seed_, part)).below(ids.size()));
    for (int64_t tries = 0; tries < std::min(kMaxTries, ids.size()); ++tries) {
      if (try_row(ids.begin + ((first + tries) % ids.size()), visit)) break;
    }
  }
}

std::vector<Column> RowSample::read(int64_t id) {
  if (unread_.size() == 0 || unread_.begin != id) {
    const formats::Manifest& manifest = source_.manifest();
    unread_ = {id, spreads_ ? id + 1 : manifest.block_ids(manifest.block_of(id)).end};
    scanner_ = source_.scan(unread_, executor_.source_columns(), pool_);
  }
  const std::vector<Column> outputs(executor_.outputs().size());
  std::vector<Column> inputs = executor_.make_inputs(1, outputs, pool_);
  scanner_->next(1, inputs);
  ++unread_.begin;
  return inputs;
}

bool RowSample::try_row(int64_t id, const Visit& visit) {
  check_cancelled();
  const std::vector<Column> inputs = read(id);
  dataset::BadRows bad(/*tolerated=*/true);
  const auto draw = [&](int64_t epoch) {
    check_cancelled();
    std::vector<Column> outputs(executor_.outputs().size());
    executor_.run(inputs, outputs, {std::span(&id, 1), seed_, epoch, source_, pool_, bad});
    if (bad.has(0)) throw DataError(bad.reasons().at(0));
    return outputs;
  };
  try {
    visit(id, draw);
    return true;
  } catch (const DataError& error) {
    if (bad_rows_++ == 0) first_reason_ = error.what();
    return false;
  }
}

}  // namespace headrace::preview
