#pragma once

#include <memory>
#include <string>
#include <utility>

#include "core/fingerprint.h"
#include "formats/source.h"

namespace headrace::formats {

/// Shows some of another source's rows, in blocks that each lie within one of that source's.
class ViewSource : public Source {
 public:
  [[nodiscard]] std::string identity() const override {
    return Fingerprint().add(origin_->identity()).add(manifest_.fingerprint).hex();
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    return origin_->scanner_bytes(columns);
  }

  [[nodiscard]] int64_t encoded_bytes(int column, int64_t entry_bytes) const override {
    return origin_->encoded_bytes(column, entry_bytes);
  }

  [[nodiscard]] int64_t cell_bytes(int64_t block, int column) const override {
    const int64_t first = origin_id(manifest_.block_starts[block]);
    return origin_->cell_bytes(origin_->manifest().block_of(first), column);
  }

  [[nodiscard]] uint8_t value_width(int column) const override {
    return origin_->value_width(column);
  }

  [[nodiscard]] bool may_have_gaps(int column) const override {
    return origin_->may_have_gaps(column);
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    origin_->take(origin_ids(ids), columns, out, pool);
  }

  [[nodiscard]] bool find_lists(std::span<const int64_t> ids, int column,
                                std::span<StoredList> out) const override {
    return origin_->find_lists(origin_ids(ids), column, out);
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    return origin_->locate(origin_id(id));
  }

 protected:
  /// The subclass then adds its blocks, and makes the fingerprint its own.
  explicit ViewSource(SourcePtr origin) : origin_(std::move(origin)) {
    manifest_ = origin_->manifest();
    manifest_.block_starts = {0};
  }

  [[nodiscard]] virtual int64_t origin_id(int64_t id) const = 0;

  SourcePtr origin_;

 private:
  [[nodiscard]] std::vector<int64_t> origin_ids(std::span<const int64_t> ids) const {
    std::vector<int64_t> own(ids.begin(), ids.end());
    for (int64_t& id : own) id = origin_id(id);
    return own;
  }
};

}  // namespace headrace::formats
