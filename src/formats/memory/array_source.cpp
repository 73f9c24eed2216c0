#include "formats/memory/array_source.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/memory/fixed_copy.h"
#include "core/thread/cancellation.h"

namespace headrace::formats {
namespace {

constexpr int64_t kBlockBytes = kMiB;

class ArraySource : public Source {
 public:
  ArraySource(Schema schema, std::vector<Buffer> values) : values_(std::move(values)) {
    manifest_.schema = std::move(schema);
    const int64_t rows = check();
    Fingerprint fingerprint;
    for (size_t i = 0; i < values_.size(); ++i) {
      const Field& field = manifest_.schema[i];
      manifest_.cell_bytes.push_back(field.row_bytes());
      manifest_.row_bytes += field.row_bytes();
      fingerprint.add(field.name).add(field.type_name());
    }
    const int64_t block_rows = divide_up(kBlockBytes, manifest_.row_bytes);
    while (manifest_.rows() < rows) {
      manifest_.block_starts.push_back(std::min(manifest_.rows() + block_rows, rows));
    }
    manifest_.fingerprint = fingerprint.add(rows).hex();
    manifest_.title = "<arrays>";
    manifest_.random_access = true;
    manifest_.in_memory = true;
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& /*pool*/) const override {
    for (size_t i = 0; i < columns.size(); ++i) {
      const int64_t width = manifest_.cell_bytes[columns[i]];
      with_fixed_copy(width, [=, from = values_[columns[i]].data(),
                              to = out[i].values.data()](const auto& copy) {
        constexpr size_t kAhead = 16;
        for (size_t row = 0; row < ids.size(); ++row) {
          if (row + kAhead < ids.size()) __builtin_prefetch(from + (ids[row + kAhead] * width));
          copy(to + (row * width), from + (ids[row] * width));
        }
      });
    }
  }

  [[nodiscard]] bool may_have_gaps(int /*column*/) const override { return false; }

  [[nodiscard]] std::string identity() const override {
    constexpr int64_t kPartBytes = 64 * kMiB;
    Fingerprint hash;
    hash.add(manifest_.fingerprint);
    for (const Buffer& values : values_) {
      for (int64_t at = 0; at < values.size(); at += kPartBytes) {
        check_cancelled();
        const Buffer part = values.slice(at, std::min(kPartBytes, values.size() - at));
        hash.add(static_cast<int64_t>(hash_bytes(part.as<const std::byte>())));
      }
    }
    return hash.hex();
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    return fmt::format("row {} of the arrays", id);
  }

 private:
  /// Returns the rows.
  [[nodiscard]] int64_t check() const {
    const Schema& schema = manifest_.schema;
    if (schema.empty() || schema.size() != values_.size()) {
      fail<ArgumentError>("a dataset of arrays needs at least one, and a field for each");
    }
    std::set<std::string> names;
    int64_t rows = 0;
    for (size_t i = 0; i < schema.size(); ++i) {
      const Field& field = schema[i];
      if (field.ragged() || field.row_bytes() <= 0 || values_[i].size() % field.row_bytes() != 0) {
        fail<ArgumentError>("'{}' must hold whole rows of at least one number, and is {}",
                            field.name, field.type_name());
      }
      if (!names.insert(field.name).second)
        fail<ArgumentError>("two arrays are called '{}'", field.name);
      const int64_t own = values_[i].size() / field.row_bytes();
      if (i > 0 && own != rows) {
        fail<ArgumentError>("'{}' has {} rows, but '{}' has {}", field.name, own, schema[0].name,
                            rows);
      }
      rows = own;
    }
    return rows;
  }

  std::vector<Buffer> values_;
};

}  // namespace

SourcePtr array_source(Schema schema, std::vector<Buffer> values) {
  return std::make_shared<ArraySource>(std::move(schema), std::move(values));
}

std::string sampled_hash(const std::vector<Buffer>& values) {
  constexpr int64_t kMaxWholeBytes = 32 * kMiB;
  constexpr int64_t kSamples = 256;
  constexpr int64_t kSampleBytes = 16 * kKiB;
  Fingerprint hash;
  const auto add = [&](const Buffer& part) {
    hash.add(static_cast<int64_t>(hash_bytes(part.as<const std::byte>())));
  };
  for (const Buffer& array : values) {
    if (array.size() <= kMaxWholeBytes) {
      add(array);
      continue;
    }
    for (int64_t i = 0; i < kSamples; ++i)
      add(array.slice(i * (array.size() - kSampleBytes) / (kSamples - 1), kSampleBytes));
  }
  return hash.hex();
}

}  // namespace headrace::formats
