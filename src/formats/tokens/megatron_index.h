#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "headrace/schema.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// The .idx of Megatron-LM. After a header it has the int32 length of each sequence, the int64 byte
/// offset of each sequence, and the int64 bounds of the documents, which count sequences.
class MegatronIndex {
 public:
  /// Returns nothing for a file of another format. Throws DataError if it is damaged.
  static std::optional<MegatronIndex> open(const storage::FileSet& files, size_t index);

  [[nodiscard]] DType dtype() const { return dtype_; }

  /// The size that the .bin must have.
  [[nodiscard]] int64_t data_bytes() const;

  /// Returns the number of tokens up to the end of each document.
  [[nodiscard]] std::vector<int64_t> document_ends() const;

 private:
  MegatronIndex(const storage::FileSet& files, size_t index)
      : file_(files.open(index)), path_(files.files[index].path) {}

  template <typename T>
  [[nodiscard]] std::vector<T> read(int64_t offset, int64_t count) const;

  void require_intact(bool intact) const;

  std::unique_ptr<storage::File> file_;
  std::string path_;
  DType dtype_ = DType::kUInt16;
  int64_t sequences_ = 0;
  int64_t bounds_ = 0;
};

}  // namespace headrace::formats
