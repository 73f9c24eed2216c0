#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/fingerprint.h"
#include "train/checkpoint/checkpoint.h"
#include "train/run/run_folder.h"

/// Workers write and read the files of checkpoints through these functions, which keep checksums.
namespace headrace::train {

/// Returns the path of a checkpoint's folder or of a `file` in it, relative to the run's folder.
std::string checkpoint_path(std::string_view checkpoint, std::string_view file = {});

/// The fingerprint of the hashes of a file's pieces, whose size is thus part of the format.
class Checksum {
 public:
  void add(std::span<const std::byte> piece);
  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] StoredFile result() const { return {size_, pieces_.hex()}; }

 private:
  Fingerprint pieces_;
  int64_t size_ = 0;
};

StoredFile checksum_of_file(std::string_view bytes);

/// Streams a file through the memory of one piece.
class CheckedWriter {
 public:
  explicit CheckedWriter(storage::FileWriter& file);

  /// Appends `size` bytes, which `fill` is asked for in order and in parts.
  void write(int64_t size, const std::function<void(int64_t, std::span<std::byte>)>& fill);
  void write(std::string_view bytes);
  [[nodiscard]] int64_t size() const { return checksum_.size() + filled_; }
  StoredFile finish();

 private:
  void flush();

  storage::FileWriter& file_;
  std::shared_ptr<std::byte> piece_;
  int64_t filled_ = 0;
  Checksum checksum_;
};

/// `fill` may be called again, as by `RunFolder::write`.
StoredFile write_checked(const RunFolder& to, const std::string& name,
                         const std::function<void(CheckedWriter&)>& fill);

/// Throws NotFoundError if `from` has no such file.
StoredFile copy_checked(const RunFolder& from, const std::string& source, const RunFolder& to,
                        const std::string& name);

/// Copies a checkpoint's file. Throws DataError if it is damaged, and then leaves no copy.
void copy_checked(const RunFolder& run, const Checkpoint& checkpoint, const std::string& file,
                  const RunFolder& to, const std::string& name);

/// Passes one file to `take` in pieces. Afterwards it throws DataError if the file does not match
/// the manifest.
void read_checked(const RunFolder& run, const Checkpoint& checkpoint, const std::string& file,
                  const std::function<void(std::string_view)>& take);

/// Removes the manifest and the files that it lists. Any other file in the folder stays.
void remove_checkpoint(const RunFolder& run, const Checkpoint& checkpoint);

}  // namespace headrace::train
