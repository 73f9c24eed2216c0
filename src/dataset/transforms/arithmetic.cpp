#include "dataset/transforms/arithmetic.h"

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>

#include "core/column/convert.h"
#include "core/column/dtype_dispatch.h"
#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "dataset/transforms/reshape.h"
#include "headrace/warning.h"

// These loops use the build's own instruction set and not the machine's best, because a fused
// multiply-add would give a row other bits on some nodes.
namespace headrace::dataset {
namespace {

/// Changes each number of a column by itself, into a `T`.
template <typename T>
class Elementwise : public ColumnTransform {
 public:
  explicit Elementwise(Field input) : input_(std::move(input)) {}

  [[nodiscard]] bool takes_nulls() const final { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const final {
    const Column& in = *inputs[0];
    Buffer from = in.values;
    Buffer to = out.values;
    if (input_.ragged()) {
      from = joined_lists(in, rows.pool);
      to = rows.pool.allocate(from.size() / size_of(input_.dtype) * int64_t{sizeof(T)});
      cut_lists(in, to, out);
    }
    const int64_t count =
        input_.ragged() ? from.size() / size_of(input_.dtype) : rows.size() * input_.row_values();
    const bool finite =
        map(from.data(), {reinterpret_cast<T*>(to.data()), static_cast<size_t>(count)});
    out.gaps = in.gaps;
    for (const MissingValue& gap : in.gaps) {
      const std::span<T> row = numbers_in(out, gap.row);
      std::ranges::fill(gap.value == MissingValue::kWholeRow ? row : row.subspan(gap.value, 1),
                        T{0});
    }
    if (!finite && !warned_) warn_of_new_infinity(from.data(), out, rows);
  }

 protected:
  /// Returns false if some result may not be finite.
  virtual bool map(const std::byte* from, std::span<T> to) const = 0;

  /// Says why a finite value gives none, and what to do about it.
  [[nodiscard]] virtual std::string_view remedy() const = 0;

  Field input_;

 private:
  /// One loop over all lists vectorises however short they are.
  static Buffer joined_lists(const Column& in, const BufferPool& pool) {
    int64_t bytes = 0;
    for (const auto cell : in.cells) bytes += std::ssize(cell);
    Buffer joined = pool.allocate(bytes);
    std::byte* end = joined.data();
    for (const auto cell : in.cells) end = std::ranges::copy(cell, end).out;
    return joined;
  }

  void cut_lists(const Column& in, const Buffer& numbers, Column& out) const {
    const auto width = static_cast<size_t>(size_of(input_.dtype));
    const std::byte* next = numbers.data();
    out.cells.clear();
    out.cells.reserve(in.cells.size());
    for (const auto cell : in.cells)
      next += out.cells.emplace_back(next, cell.size() / width * sizeof(T)).size();
    out.owners = {numbers};
  }

  [[nodiscard]] std::span<T> numbers_in(const Column& out, int64_t row) const {
    if (!input_.ragged())
      return out.values.as<T>().subspan(row * input_.row_values(), input_.row_values());
    const std::span<T> all = out.owners[0].as<T>();
    const auto cell = out.cells[row];
    return all.subspan((cell.data() - out.owners[0].data()) / sizeof(T), cell.size() / sizeof(T));
  }

  void warn_of_new_infinity(const std::byte* from, const Column& out,
                            const RowContext& rows) const {
    const int64_t width = size_of(input_.dtype);
    for (int64_t row = 0; row < rows.size(); ++row) {
      for (const T result : numbers_in(out, row)) {
        const std::byte* const stored = std::exchange(from, from + width);
        if (std::isfinite(result) || rows.bad.has(row)) continue;
        const auto value = static_cast<double>(load_exact(stored, input_.dtype));
        if (!std::isfinite(value)) continue;
        if (!warned_.exchange(true)) {
          warn(fmt::format("column '{}' holds {} in {}, which becomes {}: {}", input_.name, value,
                           rows.locate(row), result, remedy()));
        }
        return;
      }
    }
  }

  mutable std::atomic<bool> warned_ = false;
};

template <typename T>
class Scaling : public Elementwise<T> {
 public:
  Scaling(Field input, double factor, double offset)
      : Elementwise<T>(std::move(input)), factor_(factor), offset_(offset) {}

 protected:
  bool map(const std::byte* from, std::span<T> to) const override {
    return with_type(this->input_.dtype, [&, factor = factor_, offset = offset_]<typename From>() {
      using Number = std::conditional_t<std::is_same_v<From, BFloat16>, float, From>;
      const auto* const numbers = reinterpret_cast<const From*>(from);
      int overflows = 0;
      for (size_t i = 0; i < to.size(); ++i) {
        to[i] = static_cast<T>((static_cast<double>(static_cast<Number>(numbers[i])) * factor) +
                               offset);
        overflows |= std::abs(to[i]) > std::numeric_limits<T>::max() ? 1 : 0;
      }
      return overflows == 0;
    });
  }

  [[nodiscard]] std::string_view remedy() const override {
    return "the result of scale is too large for its type. Use a smaller factor, or cast to "
           "float64 first";
  }

 private:
  double factor_;
  double offset_;
};

namespace hn = hwy::HWY_NAMESPACE;

/// Replaces one vector of numbers. Returns false if any is -1 or less.
template <typename T>
HWY_ATTR HWY_INLINE bool log1p_vector(T* numbers) {
  const hn::ScalableTag<T> tag;
  const auto x = hn::LoadU(tag, numbers);
  const auto pole = hn::Set(tag, T{-1});
  const auto infinity = hn::Set(tag, std::numeric_limits<T>::infinity());
  // Highway's function is defined for neither end, nor for a NaN.
  auto result = hn::IfThenElse(hn::Lt(x, infinity), hn::Log1p(tag, x), x);
  result = hn::IfThenElse(hn::Eq(x, pole), hn::Neg(infinity), result);
  result =
      hn::IfThenElse(hn::Lt(x, pole), hn::Set(tag, std::numeric_limits<T>::quiet_NaN()), result);
  hn::StoreU(result, tag, numbers);
  return hn::AllFalse(tag, hn::Le(x, pole));
}

template <typename T>
HWY_ATTR bool log1p_numbers(std::span<T> numbers) {
  const size_t width = hn::Lanes(hn::ScalableTag<T>());
  bool defined = true;
  for (; numbers.size() >= width; numbers = numbers.subspan(width))
    defined = log1p_vector(numbers.data()) && defined;
  std::array<T, HWY_MAX_BYTES / sizeof(T)> rest{};
  std::ranges::copy(numbers, rest.begin());
  defined = log1p_vector(rest.data()) && defined;
  std::copy_n(rest.begin(), numbers.size(), numbers.begin());
  return defined;
}

template <typename T>
class Logarithm : public Elementwise<T> {
 public:
  using Elementwise<T>::Elementwise;

 protected:
  bool map(const std::byte* from, std::span<T> to) const override {
    constexpr DType kResult = std::is_same_v<T, double> ? DType::kFloat64 : DType::kFloat32;
    convert(from, this->input_.dtype, std::as_writable_bytes(to).data(), kResult, std::ssize(to));
    return log1p_numbers(to);
  }

  [[nodiscard]] std::string_view remedy() const override {
    return "log1p needs values above -1. Shift them first with scale(column, 1, offset), or filter "
           "such rows out";
  }
};

template <template <typename> typename Function, typename... Arguments>
NodePtr elementwise_node(std::string_view verb, const NodePtr& input, Arguments... arguments) {
  const Field& from = input->field;
  if (from.kind == Kind::kNested) {
    fail<ArgumentError>("{} needs numbers of a known shape, but column '{}' is {}. {}", verb,
                        from.name, from.type_name(), advice_for_nested(from));
  }
  const bool time = !from.time_type.empty();
  if (time || (from.kind != Kind::kArray && from.kind != Kind::kList)) {
    fail<ArgumentError>("{} needs numbers, but column '{}' is {}{}", verb, from.name,
                        from.type_name(), time ? "; cast() it first" : "");
  }
  Node node{.field = from, .inputs = {input}};
  if (from.dtype == DType::kFloat64) {
    node.transform = std::make_shared<Function<double>>(from, arguments...);
  } else {
    node.field.dtype = DType::kFloat32;
    node.transform = std::make_shared<Function<float>>(from, arguments...);
  }
  node.cell_bytes = input->cell_bytes * size_of(node.field.dtype) / size_of(from.dtype);
  return derive(std::move(node), (std::string(verb) + ... + fmt::format(" {}", arguments)));
}

}  // namespace

NodePtr scale_node(const NodePtr& input, double factor, double offset) {
  if (!std::isfinite(factor) || !std::isfinite(offset)) {
    fail<ArgumentError>("scale needs a finite factor and offset for column '{}', not {} and {}",
                        input->field.name, factor, offset);
  }
  return elementwise_node<Scaling>("scale", input, factor, offset);
}

NodePtr log1p_node(const NodePtr& input) {
  return elementwise_node<Logarithm>("log1p", input);
}

}  // namespace headrace::dataset
