#pragma once

#include <memory>

#include "dataset/map/serialized_batch.h"
#include "headrace/map.h"

namespace headrace::dataset {

/// The two parcels of a call to a user's function. The request has the input's columns, then ids
/// and seeds. The reply has the output's columns, then a text for each row that failed.
class MapCall {
 public:
  MapCall(const Schema& input, const Schema& output);

  [[nodiscard]] const Schema& request() const { return request_; }
  [[nodiscard]] const Schema& reply() const { return reply_; }

  [[nodiscard]] Buffer answer(const BatchFunction& function, const Buffer& request,
                              const BufferPool& pool) const;

 private:
  std::shared_ptr<const Schema> input_;
  Schema request_;
  Schema reply_;
};

/// Calls `function` for one row after another.
BatchFunction row_by_row(RowFunction function, Schema output);

}  // namespace headrace::dataset
