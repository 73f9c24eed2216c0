#include "dataset/tokenize/token_piece.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/column/convert.h"
#include "core/fingerprint.h"
#include "core/random.h"
#include "dataset/ignored_label.h"

namespace headrace::dataset {
namespace {

using LabelledSpan = std::array<uint32_t, 2>;

bool labels_nothing(Cell spans) {
  for (size_t at = 0; at < spans.size(); at += sizeof(LabelledSpan)) {
    const auto [begin, end] = load_unaligned<LabelledSpan>(&spans[at]);
    if (begin < end) return false;
  }
  return true;
}

}  // namespace

TokenPiece::TokenPiece(Buffer mapping)
    : mapping_(std::move(mapping)),
      totals_(load_unaligned<Totals>(mapping_.data() + mapping_.size() - sizeof(Totals))),
      rows_(mapping_.slice(0, mapping_.size() - int64_t{sizeof(Totals)})
                .as<const Row>()
                .last(totals_.rows + 1)) {}

formats::StoredList TokenPiece::ids(int64_t row) const {
  const Row& place = rows_[row];
  return {place.length, mapping_.data() + place.offset,
          place.id_bytes == 2 ? DType::kUInt16 : DType::kUInt32};
}

void TokenPiece::read_ids(int64_t row, int64_t* out) const {
  const formats::StoredList list = ids(row);
  convert(list.values, list.dtype, reinterpret_cast<std::byte*>(out), DType::kInt64, list.items);
}

void TokenPiece::read_labels(int64_t row, int64_t* out) const {
  read_ids(row, out);
  const Row& place = rows_[row];
  int64_t unlabelled = 0;
  // The padding after a row is shorter than a span.
  for (int64_t at = place.offset + (int64_t{place.length} * place.id_bytes);
       at + int64_t{sizeof(LabelledSpan)} <= rows_[row + 1].offset; at += sizeof(LabelledSpan)) {
    const auto [begin, end] = load_unaligned<LabelledSpan>(mapping_.data() + at);
    std::fill(out + unlabelled, out + begin, kIgnoredLabel);
    unlabelled = end;
  }
  std::fill(out + unlabelled, out + place.length, kIgnoredLabel);
}

void TokenPieceWriter::add(int64_t first_id, std::span<const Cell> ids,
                           std::span<const Cell> spans) {
  tile_.clear();
  for (int64_t row = 0; row < std::ssize(ids); ++row) {
    const int64_t length = std::ssize(ids[row]) / 4;
    const int64_t offset = std::ssize(tile_);
    tile_.resize(offset + (2 * length));
    const bool wide =
        convert(ids[row].data(), DType::kUInt32, tile_.data() + offset, DType::kUInt16, length)
            .has_value();
    if (wide) {
      tile_.resize(offset);
      tile_.insert(tile_.end(), ids[row].begin(), ids[row].end());
    }
    tile_.insert(tile_.end(), spans[row].begin(), spans[row].end());
    tile_.resize(round_up(std::ssize(tile_), 4));
    rows_.push_back({written_ + offset, static_cast<uint32_t>(length), wide ? 4U : 2U});
    totals_.tokens += length;
    totals_.unlabelled_rows += labels_nothing(spans[row]) ? 1 : 0;
    totals_.hash += make_key(first_id + row, hash_bytes(ids[row]), hash_bytes(spans[row]));
  }
  write(tile_);
}

int64_t TokenPieceWriter::finish() {
  totals_.rows = std::ssize(rows_);
  rows_.push_back({.offset = written_});
  written_ = round_up(written_, sizeof(TokenPiece::Row));
  write(std::as_bytes(std::span(rows_)));
  write(storage::bytes_of(totals_));
  return written_;
}

void TokenPieceWriter::write(Cell bytes) {
  entry_.write(written_, bytes);
  written_ += std::ssize(bytes);
}

}  // namespace headrace::dataset
