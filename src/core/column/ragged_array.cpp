#include "core/column/ragged_array.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/column/scalar_value.h"

namespace headrace::inline core {

void write_number(NestedWriter& out, const Field& numbers, const std::byte* number) {
  if (!numbers.time_type.empty()) {
    std::copy_n(number, sizeof(int64_t),
                out.array({.dtype = DType::kInt64, .time_type = numbers.time_type}));
  } else if (numbers.dtype == DType::kInt64) {
    out.integer(load_unaligned<int64_t>(number));
  } else if (numbers.dtype == DType::kUInt64) {
    out.unsigned_integer(load_unaligned<uint64_t>(number));
  } else if (numbers.dtype == DType::kBool) {
    out.boolean(*number != std::byte{0});
  } else if (numbers.dtype >= DType::kFloat16) {
    out.number(static_cast<double>(load_exact(number, numbers.dtype)));
  } else {
    out.integer(static_cast<int64_t>(load_exact(number, numbers.dtype)));
  }
}

std::optional<int> axes_in(Cell cell) {
  using enum NestedToken::Type;
  int depth = 0;
  int axes = 0;
  for (NestedReader reader(cell); !reader.at_end();) {
    const NestedToken token = reader.next();
    if (token.type == kString || token.type == kBytes || token.type == kMap) return std::nullopt;
    if (token.type == kList) ++depth;
    if (token.type == kEnd) --depth;
    axes = std::max(axes, depth + static_cast<int>(token.array.shape.size()));
  }
  return axes;
}

void RaggedArray::reset(const Field& layout) {
  layout_ = &layout;
  width_ = size_of(layout.dtype);
  depth_ = 0;
  uneven_ = false;
  lengths_.resize(layout.shape.size());
  for (std::vector<int64_t>& lengths : lengths_) lengths.clear();
  numbers_.clear();
  nulls_.clear();
}

/// Adds `count` lists, `below` levels under the open one.
void RaggedArray::add_lists(int64_t length, int64_t count, size_t below) {
  const size_t axis = depth_ + below;
  if (axis >= lengths_.size()) {
    uneven_ = true;
    return;
  }
  if (below == 0 && axis > 0) lengths_[axis - 1].back() += count;
  lengths_[axis].insert(lengths_[axis].end(), count, length);
}

void RaggedArray::add_null() {
  if (depth_ < lengths_.size()) {
    add_lists(kNullList, 1);
    return;
  }
  nulls_.push_back(std::ssize(numbers_) / width_);
  add_numbers(1);
}

std::byte* RaggedArray::add_numbers(int64_t count) {
  if (depth_ == lengths_.size() && depth_ > 0) lengths_.back().back() += count;
  return extend(count, depth_);
}

std::byte* RaggedArray::extend(int64_t count, size_t depth) {
  uneven_ = uneven_ || (count > 0 && depth != lengths_.size());
  const size_t used = numbers_.size();
  numbers_.resize(used + (count * width_));
  return numbers_.data() + used;
}

std::byte* RaggedArray::add_array(std::span<const int64_t> shape) {
  if (shape.empty()) return add_numbers(1);
  int64_t count = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    add_lists(shape[axis], count, axis);
    count *= shape[axis];
  }
  return extend(count, depth_ + shape.size());
}

std::optional<Overflow> RaggedArray::read(Cell cell, const Field& layout) {
  using enum NestedToken::Type;
  reset(layout);
  std::optional<Overflow> overflow;
  NestedReader reader(cell);
  do {
    const NestedToken token = reader.next();
    if (token.type == kList) {
      begin_list();
    } else if (token.type == kEnd) {
      end_list();
    } else if (token.type == kArray) {
      aligned_.assign(token.bytes.begin(), token.bytes.end());
      overflow = convert(aligned_.data(), token.array.dtype, add_array(token.array.shape),
                         layout.dtype, token.array.row_values());
    } else if (token.type == kFloat) {
      overflow = convert(reinterpret_cast<const std::byte*>(&token.number), DType::kFloat64,
                         add_numbers(1), layout.dtype, 1);
    } else if (token.type == kNull) {
      add_null();
    } else {
      overflow = convert(reinterpret_cast<const std::byte*>(&token.integer),
                         token.type == kUInt ? DType::kUInt64 : DType::kInt64, add_numbers(1),
                         layout.dtype, 1);
    }
  } while (!reader.at_end() && !overflow);
  return overflow;
}

std::string RaggedArray::misfit() const {
  if (uneven_) return fmt::format("its numbers are not all in lists {} deep", lengths_.size());
  for (size_t axis = 0; axis < lengths_.size(); ++axis) {
    const int64_t wanted = layout_->shape[axis];
    if (wanted == kAnyExtent) continue;
    for (const int64_t length : lengths_[axis]) {
      if (length != wanted && length != kNullList)
        return fmt::format("it has {} items along axis {}", length, axis);
    }
  }
  return {};
}

bool RaggedArray::has_null_list() const {
  return std::ranges::any_of(lengths_, [](const std::vector<int64_t>& lengths) {
    return std::ranges::count(lengths, kNullList) > 0;
  });
}

void RaggedArray::fill_nulls(Cell number) {
  for (const int64_t index : nulls_) std::ranges::copy(number, &numbers_[index * width_]);
  nulls_.clear();
  for (std::vector<int64_t>& lengths : lengths_) std::ranges::replace(lengths, kNullList, 0);
}

void RaggedArray::write(CellWriter& cells) {
  next_.assign(lengths_.size() + 1, 0);
  rectangle_.dtype = layout_->dtype;
  rectangle_.time_type = layout_->time_type;
  NestedWriter out(cells);
  write_item(out, 0);
}

void RaggedArray::write_item(NestedWriter& out, size_t axis) {
  if (axis == lengths_.size()) {
    const int64_t index = next_[axis]++;
    std::ranges::binary_search(nulls_, index)
        ? out.null()
        : write_number(out, *layout_, &numbers_[index * width_]);
    return;
  }
  if (write_rectangle(out, axis)) return;
  const int64_t length = lengths_[axis][next_[axis]++];
  if (length == kNullList) {
    out.null();
    return;
  }
  out.begin_list();
  for (int64_t i = 0; i < length; ++i) write_item(out, axis + 1);
  out.end();
}

/// Writes the next list of `axis` as an array, if it is one.
bool RaggedArray::write_rectangle(NestedWriter& out, size_t axis) {
  rectangle_.shape.clear();
  int64_t count = 1;
  for (size_t below = axis; below < lengths_.size(); ++below) {
    const auto lengths = std::span(lengths_[below]).subspan(next_[below], count);
    const int64_t extent =
        count > 0 ? lengths.front() : std::max<int64_t>(layout_->shape[below], 0);
    const auto differs = [&](int64_t length) { return length != extent; };
    if (extent == kNullList || std::ranges::any_of(lengths, differs)) return false;
    rectangle_.shape.push_back(extent);
    count *= extent;
  }
  const int64_t first = next_.back();
  const auto null = std::ranges::lower_bound(nulls_, first);
  if (null != nulls_.end() && *null < first + count) return false;
  std::copy_n(numbers_.data() + (first * width_), count * width_, out.array(rectangle_));
  next_.back() += count;
  count = 1;
  for (const int64_t extent : rectangle_.shape) {
    next_[axis++] += count;
    count *= extent;
  }
  return true;
}

}  // namespace headrace::inline core
