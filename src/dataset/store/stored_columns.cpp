#include "dataset/store/stored_columns.h"

#include <algorithm>

#include "core/column/cells.h"

namespace headrace::dataset {
namespace {

class StoredColumns : public formats::Source {
 public:
  StoredColumns(formats::SourcePtr store, const formats::Source& computed,
                const std::vector<int>& columns)
      : store_(std::move(store)),
        places_(computed.manifest().schema.size(), -1),
        has_reasons_(store_->manifest().schema.size() > columns.size()) {
    manifest_ = store_->manifest();
    manifest_.schema = computed.manifest().schema;
    manifest_.cell_bytes = computed.manifest().cell_bytes;
    for (int place = 0; place < std::ssize(columns); ++place) {
      places_[columns[place]] = place;
      manifest_.cell_bytes[columns[place]] = store_->manifest().cell_bytes[place];
    }
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    std::vector<int> places(columns.size());
    std::ranges::transform(columns, places.begin(), [&](int column) { return places_[column]; });
    if (!has_reasons_) {
      store_->take(ids, places, out, pool);
      return;
    }
    places.push_back(static_cast<int>(store_->manifest().schema.size()) - 1);
    std::vector<Column> all(out.begin(), out.end());
    all.emplace_back();
    store_->take(ids, places, all, pool);
    std::move(all.begin(), all.end() - 1, out.begin());
    for (int64_t row = 0; row < std::ssize(ids); ++row) {
      const std::string_view reason = text_of(all.back().cells[row]);
      if (reason.empty()) continue;
      for (Column& column : out)
        column.gaps.push_back({.row = row, .damage = std::string(reason), .explained = true});
    }
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> /*columns*/) const override {
    return store_->scanner_bytes({});
  }
  [[nodiscard]] bool may_have_gaps(int /*column*/) const override { return has_reasons_; }
  [[nodiscard]] std::string identity() const override { return store_->identity(); }
  [[nodiscard]] std::string locate(int64_t id) const override { return store_->locate(id); }

 private:
  formats::SourcePtr store_;
  std::vector<int> places_;  ///< Of each column in the store.
  bool has_reasons_;
};

}  // namespace

formats::SourcePtr stored_columns(formats::SourcePtr store, const formats::Source& computed,
                                  const std::vector<int>& columns) {
  return std::make_shared<StoredColumns>(std::move(store), computed, columns);
}

}  // namespace headrace::dataset
