#include "train/checkpoint/checkpoint_files.h"

#include "core/fail.h"
#include "core/fingerprint.h"

namespace headrace::train {
namespace {

/// The fingerprint of the hashes of a file's pieces, whose size is thus part of the format.
class Checksum {
 public:
  void add(std::string_view piece) {
    pieces_.add(static_cast<int64_t>(hash_bytes(std::as_bytes(std::span(piece)))));
    size_ += std::ssize(piece);
  }

  [[nodiscard]] StoredFile result() const { return {size_, pieces_.hex()}; }

 private:
  Fingerprint pieces_;
  int64_t size_ = 0;
};

}  // namespace

std::string checkpoint_path(std::string_view checkpoint, std::string_view file) {
  return fmt::format("checkpoints/{}{}{}", checkpoint, file.empty() ? "" : "/", file);
}

StoredFile write_checked(const RunFolder& to, const std::string& name, std::string_view bytes) {
  Checksum checksum;
  for (size_t offset = 0; offset < bytes.size(); offset += RunFolder::kPieceBytes) {
    checksum.add(bytes.substr(offset, RunFolder::kPieceBytes));
  }
  to.write(name, bytes);
  return checksum.result();
}

StoredFile copy_checked(const RunFolder& from, const std::string& source, const RunFolder& to,
                        const std::string& name) {
  Checksum checksum;
  to.write(name, [&](storage::FileWriter& copy) {
    checksum = {};
    const bool found = from.read(source, [&](std::string_view piece) {
      checksum.add(piece);
      copy.write(std::as_bytes(std::span(piece)));
    });
    if (!found) fail<NotFoundError>("'{}' has vanished", from.path_of(source));
  });
  return checksum.result();
}

void copy_checked(const RunFolder& run, const Checkpoint& checkpoint, const std::string& file,
                  const RunFolder& to, const std::string& name) {
  to.write(name, [&](storage::FileWriter& copy) {
    read_checked(run, checkpoint, file,
                 [&](std::string_view piece) { copy.write(std::as_bytes(std::span(piece))); });
  });
}

void read_checked(const RunFolder& run, const Checkpoint& checkpoint, const std::string& file,
                  const std::function<void(std::string_view)>& take) {
  Checksum checksum;
  const auto listed = checkpoint.files.find(file);
  const bool found = listed != checkpoint.files.end() &&
                     run.read(checkpoint_path(checkpoint.name, file), [&](std::string_view piece) {
                       checksum.add(piece);
                       take(piece);
                     });
  if (!found) fail<DataError>("'{}' is missing", file);
  const StoredFile read = checksum.result();
  if (read.size != listed->second.size) {
    fail<DataError>("'{}' has {} bytes instead of {}", file, read.size, listed->second.size);
  }
  if (read != listed->second) fail<DataError>("'{}' does not match its checksum", file);
}

void remove_checkpoint(const RunFolder& run, const Checkpoint& checkpoint) {
  for (const auto& [file, stored] : checkpoint.files) {
    run.remove(checkpoint_path(checkpoint.name, file));
  }
  // The manifest goes last, so that it still accounts for the files if this is interrupted.
  run.remove(checkpoint_path(checkpoint.name, Checkpoint::kManifest));
  run.remove_if_empty(checkpoint_path(checkpoint.name));
}

}  // namespace headrace::train
