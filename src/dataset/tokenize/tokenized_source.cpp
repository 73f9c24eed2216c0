#include "dataset/tokenize/tokenized_source.h"

#include <algorithm>

#include "core/column/row_copy.h"
#include "core/fingerprint.h"

namespace headrace::dataset {
namespace {

int64_t mean_token_bytes(const TokenPiece::Totals& totals) {
  return divide_up(totals.tokens * int64_t{sizeof(int64_t)}, std::max<int64_t>(totals.rows, 1));
}

class TokenizedSource : public formats::Source {
 public:
  TokenizedSource(formats::SourcePtr origin, std::shared_ptr<const TokenStore> tokens,
                  bool tokens_only)
      : origin_(std::move(origin)),
        tokens_(std::move(tokens)),
        ids_column_(static_cast<int>(origin_->manifest().schema.size())) {
    const TokenPiece::Totals totals = tokens_->totals();
    manifest_ = origin_->manifest();
    manifest_.hidden_columns = 0;
    for (const char* name : {"input_ids", "labels"}) {
      manifest_.schema.push_back({name, Kind::kList, DType::kInt64});
      manifest_.cell_bytes.push_back(mean_token_bytes(totals));
    }
    // A cursor thus holds for any tokenizer that gives the same ids, and for no other.
    manifest_.fingerprint =
        Fingerprint().add(manifest_.fingerprint).add(static_cast<int64_t>(totals.hash)).hex();
    if (!tokens_only) return;
    manifest_.random_access = manifest_.in_memory = true;
    manifest_.remote = false;
  }

  [[nodiscard]] std::string identity() const override {
    return Fingerprint().add(origin_->identity()).add(manifest_.fingerprint).hex();
  }

  [[nodiscard]] std::unique_ptr<formats::Scanner> scan(Range ids, std::span<const int> columns,
                                                       const BufferPool& pool) const override {
    const std::vector<int> others = of_origin(columns);
    if (others.size() == columns.size()) return origin_->scan(ids, columns, pool);
    if (others.empty()) return Source::scan(ids, columns, pool);
    return std::make_unique<JoiningScanner>(*this, origin_->scan(ids, others, pool), ids.begin,
                                            columns, pool);
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    fill(ids, columns, out, pool,
         [&](std::span<Column> others) { origin_->take(ids, of_origin(columns), others, pool); });
  }

  [[nodiscard]] bool find_lists(std::span<const int64_t> ids, int column,
                                std::span<formats::StoredList> out) const override {
    if (column < ids_column_) return origin_->find_lists(ids, column, out);
    std::ranges::transform(ids, out.begin(), [&](int64_t id) {
      const auto [piece, row] = tokens_->find(id);
      return column == ids_column_ ? piece->ids(row) : formats::StoredList{piece->length(row)};
    });
    return true;
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    const std::vector<int> others = of_origin(columns);
    return others.empty() ? 0 : origin_->scanner_bytes(others);
  }

  [[nodiscard]] int64_t encoded_bytes(int column, int64_t entry_bytes) const override {
    return column < ids_column_ ? origin_->encoded_bytes(column, entry_bytes) : 0;
  }

  [[nodiscard]] int64_t cell_bytes(int64_t block, int column) const override {
    if (column < ids_column_) return origin_->cell_bytes(block, column);
    return mean_token_bytes(tokens_->find(manifest_.block_starts[block]).first->totals());
  }

  [[nodiscard]] uint8_t value_width(int column) const override {
    return column < ids_column_ ? origin_->value_width(column) : Source::value_width(column);
  }

  [[nodiscard]] bool may_have_gaps(int column) const override {
    return column < ids_column_ && origin_->may_have_gaps(column);
  }

  [[nodiscard]] std::string locate(int64_t id) const override { return origin_->locate(id); }

 private:
  class JoiningScanner : public formats::Scanner {
   public:
    JoiningScanner(const TokenizedSource& source, std::unique_ptr<formats::Scanner> others,
                   int64_t first, std::span<const int> columns, BufferPool pool)
        : source_(source),
          others_(std::move(others)),
          next_id_(first),
          columns_(columns.begin(), columns.end()),
          pool_(std::move(pool)) {}

    void next(int64_t rows, std::span<Column> out) override {
      source_.fill(consecutive(next_id_, rows), columns_, out, pool_,
                   [&](std::span<Column> others) { others_->next(rows, others); });
      next_id_ += rows;
    }

   private:
    const TokenizedSource& source_;
    std::unique_ptr<formats::Scanner> others_;
    int64_t next_id_;
    std::vector<int> columns_;
    BufferPool pool_;
  };

  [[nodiscard]] std::vector<int> of_origin(std::span<const int> columns) const {
    std::vector<int> others(columns.begin(), columns.end());
    std::erase_if(others, [&](int column) { return column >= ids_column_; });
    return others;
  }

  /// Fills the columns of tokens, and has `read_others` fill those of the origin, if there are any.
  void fill(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool,
            const std::function<void(std::span<Column>)>& read_others) const {
    std::vector<Column> others;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i] < ids_column_) others.push_back(std::move(out[i]));
    }
    if (!others.empty()) read_others(others);
    for (size_t i = 0, next = 0; i < columns.size(); ++i) {
      out[i] = columns[i] < ids_column_ ? std::move(others[next++])
                                        : read_tokens(ids, columns[i] != ids_column_, pool);
    }
  }

  [[nodiscard]] Column read_tokens(std::span<const int64_t> ids, bool labels,
                                   const BufferPool& pool) const {
    std::vector<std::pair<const TokenPiece*, int64_t>> places;
    places.reserve(ids.size());
    int64_t total = 0;
    for (const int64_t id : ids) {
      const auto& [piece, row] = places.emplace_back(tokens_->find(id));
      total += piece->length(row);
    }
    Column column{.owners = {pool.allocate(total * int64_t{sizeof(int64_t)})}};
    column.cells.reserve(ids.size());
    int64_t* to = column.owners.front().as<int64_t>().data();
    for (const auto& [piece, row] : places) {
      labels ? piece->read_labels(row, to) : piece->read_ids(row, to);
      column.cells.push_back(std::as_bytes(std::span(to, piece->length(row))));
      to += piece->length(row);
    }
    return column;
  }

  formats::SourcePtr origin_;
  std::shared_ptr<const TokenStore> tokens_;
  int ids_column_;
};

}  // namespace

formats::SourcePtr tokenized_source(formats::SourcePtr origin,
                                    std::shared_ptr<const TokenStore> tokens, bool tokens_only) {
  return std::make_shared<TokenizedSource>(std::move(origin), std::move(tokens), tokens_only);
}

}  // namespace headrace::dataset
