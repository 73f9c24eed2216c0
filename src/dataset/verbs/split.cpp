#include <fmt/ranges.h>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/mix/mixture.h"
#include "formats/views/split_source.h"

namespace headrace::dataset {

namespace {

std::vector<int64_t> sizes_for(const std::vector<double>& shares, int64_t rows) {
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (!(std::abs(total - 1) < 1e-6) || std::ranges::min(shares) < 0) {
    fail<ArgumentError>("split takes shares that add up to 1, such as [0.9, 0.1], not [{}]",
                        fmt::join(shares, ", "));
  }
  std::vector<int64_t> sizes;
  double share = 0;
  int64_t before = 0;
  for (const double own : shares) {
    share += own;
    const int64_t end = std::llround(static_cast<long double>(share / total) * rows);
    sizes.push_back(end - std::exchange(before, end));
  }
  return sizes;
}

}  // namespace

struct Split {
  std::vector<int64_t> sizes;
  int64_t part = 0;
  std::optional<uint64_t> seed;
  std::optional<std::vector<double>> shares;  ///< If set, the sizes follow from these.

  void apply(Plan& plan) {
    require_unmixed(plan, "split()");
    const int64_t rows = plan.rows();
    if (shares) sizes = sizes_for(*shares, rows);
    const bool in_range =
        std::ranges::all_of(sizes, [&](int64_t size) { return size >= 0 && size <= rows; });
    if (!in_range || std::accumulate(sizes.begin(), sizes.end(), __int128_t{0}) != rows ||
        part < 0 || part >= std::ssize(sizes)) {
      fail<ArgumentError>("split takes sizes that add up to the dataset's {} rows, not [{}]", rows,
                          fmt::join(sizes, ", "));
    }
    plan.add_view([split = *this](formats::SourcePtr source) {
      return formats::split_source(std::move(source), split.sizes, split.part, split.seed);
    });
  }
};
HEADRACE_FIELDS(Split, sizes, part, seed, shares)
HEADRACE_OP(Split)

namespace {

/// The first part is always made, since that checks the arguments.
std::vector<Dataset> all_parts(const Dataset& whole, Split split, int64_t count) {
  std::vector<Dataset> parts;
  for (; parts.empty() || split.part < count; ++split.part)
    parts.push_back(extend_with(whole, split));
  return parts;
}

}  // namespace

}  // namespace headrace::dataset

namespace headrace {

std::vector<Dataset> Dataset::split(const std::vector<double>& shares,
                                    std::optional<uint64_t> seed) const {
  return dataset::all_parts(*this, {.seed = seed, .shares = shares}, std::ssize(shares));
}

std::vector<Dataset> Dataset::split_rows(const std::vector<int64_t>& rows,
                                         std::optional<uint64_t> seed) const {
  return dataset::all_parts(*this, {.sizes = rows, .seed = seed}, std::ssize(rows));
}

}  // namespace headrace
