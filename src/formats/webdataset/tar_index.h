#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/io/decompressor.h"
#include "formats/webdataset/member_survey.h"
#include "headrace/buffer.h"
#include "storage/cache/indexes.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Where the samples of some WebDataset shards lie. Making it reads every header, and all of a
/// remote or compressed shard, so a large one is kept in the host cache.
class TarIndex {
 public:
  TarIndex(const storage::FileSet& files, storage::Indexes& indexes);

  struct Shard {
    int64_t samples = 0;
    int64_t content_bytes = 0;
    Compression compression = Compression::kNone;
    bool in_order = true;  ///< Whether each sample lies wholly after the one before.
  };

  struct Member {
    int64_t offset;
    uint32_t bytes;
    uint32_t field;
  };

  struct FieldInfo {
    std::string name;
    int64_t bytes = 0;  ///< Of all its members.
    int64_t first_sample = 0;
    bool one_size = true;
  };

  [[nodiscard]] std::span<const Shard> shards() const { return shards_; }

  [[nodiscard]] int64_t samples() const { return std::ssize(samples_) - 1; }
  [[nodiscard]] const MemberSurvey& survey() const { return survey_; }

  /// In the order of their first members.
  [[nodiscard]] const std::vector<FieldInfo>& fields() const { return fields_; }

  /// By offset.
  [[nodiscard]] std::span<const Member> members(int64_t sample) const {
    const int64_t first = samples_[sample].first_member;
    return members_.subspan(first, samples_[sample + 1].first_member - first);
  }

  [[nodiscard]] std::string_view key(int64_t sample) const {
    const int64_t first = samples_[sample].key_offset;
    return keys_.substr(first, samples_[sample + 1].key_offset - first);
  }

  [[nodiscard]] int64_t key_bytes() const { return std::ssize(keys_); }

  struct Sample {
    int64_t first_member;
    int64_t key_offset;
  };

 private:
  Buffer bytes_;
  std::span<const Shard> shards_;
  std::span<const Sample> samples_;  ///< With one more at the end.
  std::span<const Member> members_;
  std::string_view keys_;
  std::vector<FieldInfo> fields_;
  MemberSurvey survey_;
};

}  // namespace headrace::formats
