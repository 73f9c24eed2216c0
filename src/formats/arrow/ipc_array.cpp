#include "formats/arrow/ipc_array.h"

#include <algorithm>
#include <cstring>

namespace headrace::formats {

IpcArray::IpcArray(const ArrayLayout& layout, Range leaves) : layout_(&layout) {
  if (layout.is_leaf()) return;
  for (const ArrayLayout& child : layout.children) {
    if (child.leaves.begin < leaves.end && leaves.begin < child.leaves.end)
      children.emplace_back(child, leaves);
  }
}

void IpcArray::bind(const IpcInput& input, const IpcBatch& batch, Range body) {
  using enum ArrayLayout::Form;
  const ArrayLayout::Form form = layout_->form;
  const IpcBatch::Node node = batch.node(layout_->node);
  length_ = node.length;
  has_nulls_ = node.nulls != 0 || form == kNull;
  if (form == kNull) return;
  int64_t first = layout_->buffer;
  for (int64_t view = 0; view < layout_->views; ++view) first += batch.view_count(view);
  const auto bind_one = [&](IpcBuffer& buffer, int64_t index) {
    buffer.bind(input, batch.buffer(first + index, body), batch.compression);
  };
  if (has_nulls_) bind_one(valid_, 0);
  if (form != kStruct && form != kFixedList) bind_one(main_, 1);
  if (form == kBinary || form == kListView) data_.resize(1);
  if (form == kView) data_.resize(batch.view_count(layout_->views));
  for (int64_t i = 0; i < std::ssize(data_); ++i) bind_one(data_[i], 2 + i);
  latest_data_ = input.file ? 0 : -1;
  for (IpcArray& child : children) child.bind(input, batch, body);
}

void IpcArray::for_each_array(const std::function<void(IpcArray&)>& visit) {
  visit(*this);
  for (IpcArray& child : children) child.for_each_array(visit);
}

void IpcArray::for_each_buffer(const std::function<void(IpcBuffer&)>& visit) {
  if (has_nulls_) visit(valid_);
  visit(main_);
  for (IpcBuffer& buffer : data_) visit(buffer);
}

void IpcArray::load_all() {
  for_each_buffer(&IpcBuffer::load_all);
  latest_data_ = -1;
}

int64_t IpcArray::value_bytes() {
  using enum ArrayLayout::Form;
  if (layout_->form == kBits) return length_;
  if (layout_->form == kNull) return 0;
  // A short text lies within its view.
  int64_t bytes = layout_->form == kBinary ? 0 : main_.size();
  for (IpcBuffer& buffer : data_) bytes += buffer.size();
  return bytes;
}

const std::byte* IpcArray::fixed(Range indices) {
  int64_t end = 0;
  if (__builtin_mul_overflow(indices.end, layout_->width, &end))
    throw IpcDamage("impossible length");
  return main_.at(indices.begin * layout_->width, indices.size() * layout_->width);
}

Range IpcArray::between_offsets(int64_t index) {
  const Range range{offset(main_, index), offset(main_, index + 1)};
  if (range.begin < 0 || range.end < range.begin) throw IpcDamage("its offsets go back");
  return range;
}

Cell IpcArray::bytes(int64_t index) {
  if (layout_->form == ArrayLayout::Form::kView) return view(index);
  if (layout_->form == ArrayLayout::Form::kFixed)
    return {fixed({index, index + 1}), static_cast<size_t>(layout_->width)};
  const Range range = between_offsets(index);
  if (range.size() == 0) return {};
  return {data_[0].at(range.begin, range.size()), static_cast<size_t>(range.size())};
}

/// A view is a length, and then up to 12 bytes, or else 4 bytes, a buffer's number and an offset.
Cell IpcArray::view(int64_t index) {
  const std::byte* const view = main_.at(16 * index, 16);
  const auto size = load_unaligned<uint32_t>(view);
  if (size <= 12) return {view + 4, size};
  const int64_t buffer = load_unaligned<uint32_t>(view + 8);
  if (buffer >= std::ssize(data_)) throw IpcDamage("a view names no buffer");
  if (latest_data_ >= 0 && buffer != latest_data_) {
    data_[latest_data_].release();
    latest_data_ = buffer > latest_data_ ? buffer : -1;
  }
  return {data_[buffer].at(load_unaligned<int32_t>(view + 12), size), size};
}

Range IpcArray::items(int64_t index) {
  Range range;
  bool overflows = false;
  if (layout_->form == ArrayLayout::Form::kFixedList) {
    overflows = __builtin_mul_overflow(index + 1, layout_->width, &range.end);
    range.begin = overflows ? 0 : range.end - layout_->width;
  } else if (layout_->form == ArrayLayout::Form::kListView) {
    range.begin = offset(main_, index);
    overflows = __builtin_add_overflow(range.begin, offset(data_[0], index), &range.end);
  } else {
    range = between_offsets(index);
  }
  if (overflows || range.begin < 0 || range.end < range.begin)
    throw IpcDamage("a list has an impossible length");
  return range;
}

std::pair<IpcArray*, int64_t> IpcArray::look_up(int64_t index) {
  int64_t place = 0;
  std::memcpy(&place, fixed({index, index + 1}), layout_->width);
  const bool negative = layout_->signed_indices && (place >> ((8 * layout_->width) - 1)) != 0;
  if (negative || place < 0 || !dictionary || place >= dictionary->ends.back())
    throw IpcDamage("an index lies outside its dictionary");
  const std::vector<int64_t>& ends = dictionary->ends;
  const auto piece = std::ranges::upper_bound(ends, place) - ends.begin();
  return {&dictionary->pieces[piece], piece == 0 ? place : place - ends[piece - 1]};
}

}  // namespace headrace::formats
