#pragma once

#include <memory>

#include "dataset/map/serialized_batch.h"
#include "headrace/map.h"

namespace headrace::dataset {

/// What a process needs to know before it can run a user's function.
struct MapSpec {
  Schema input;
  Schema output;
  std::string payload;
  bool takes_nulls = false;
};
HEADRACE_FIELDS(MapSpec, input, output, payload, takes_nulls)

/// The two messages of a call to a user's function. The request has the input's columns, then ids
/// and seeds, and then each row's nulls if the function takes those. The reply has the output's
/// columns, and then a text for each row that failed.
class MapCall {
 public:
  explicit MapCall(const MapSpec& spec);

  [[nodiscard]] const Schema& reply() const { return reply_; }

  /// The request holds only the rows in `sent`.
  [[nodiscard]] Buffer make_request(std::span<const Column* const> inputs,
                                    std::span<const int64_t> ids, std::span<const uint64_t> seeds,
                                    std::span<const int64_t> sent, const BufferPool& pool) const;

  [[nodiscard]] Buffer answer(const BatchFunction& function, const Buffer& request,
                              const BufferPool& pool) const;

 private:
  std::shared_ptr<const Schema> input_;
  Schema request_;
  Schema reply_;
  bool takes_nulls_;
};

/// Calls `function` for one row after another.
BatchFunction row_by_row(RowFunction function, Schema output);

}  // namespace headrace::dataset
