#include "train/checkpoint/checkpoint_files.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "train/checkpoint/saved_state.h"

namespace headrace::train {

void Checksum::add(std::span<const std::byte> piece) {
  pieces_.add(static_cast<int64_t>(hash_bytes(piece)));
  size_ += std::ssize(piece);
}

StoredFile checksum_of_file(std::string_view bytes) {
  Checksum checksum;
  while (checksum.size() < std::ssize(bytes)) {
    checksum.add(std::as_bytes(std::span(bytes.substr(checksum.size(), RunFolder::kPieceBytes))));
  }
  return checksum.result();
}

CheckedWriter::CheckedWriter(storage::FileWriter& file)
    : file_(file), piece_(allocate_state_memory(RunFolder::kPieceBytes)) {}

void CheckedWriter::write(int64_t size,
                          const std::function<void(int64_t, std::span<std::byte>)>& fill) {
  for (int64_t offset = 0; offset < size;) {
    const int64_t part = std::min(size - offset, RunFolder::kPieceBytes - filled_);
    fill(offset, {piece_.get() + filled_, static_cast<size_t>(part)});
    offset += part;
    filled_ += part;
    if (filled_ == RunFolder::kPieceBytes) flush();
  }
}

void CheckedWriter::write(std::string_view bytes) {
  write(std::ssize(bytes), [bytes](int64_t offset, std::span<std::byte> out) {
    bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  });
}

void CheckedWriter::flush() {
  const std::span<const std::byte> piece(piece_.get(), std::exchange(filled_, 0));
  checksum_.add(piece);
  file_.write(piece);
}

StoredFile CheckedWriter::finish() {
  if (filled_ > 0) flush();
  return checksum_.result();
}

std::string checkpoint_path(std::string_view checkpoint, std::string_view file) {
  return fmt::format("checkpoints/{}{}{}", checkpoint, file.empty() ? "" : "/", file);
}

StoredFile write_checked(const RunFolder& to, const std::string& name,
                         const std::function<void(CheckedWriter&)>& fill) {
  StoredFile stored;
  to.write(name, [&](storage::FileWriter& file) {
    CheckedWriter writer(file);
    fill(writer);
    stored = writer.finish();
  });
  return stored;
}

StoredFile copy_checked(const RunFolder& from, const std::string& source, const RunFolder& to,
                        const std::string& name) {
  return write_checked(to, name, [&](CheckedWriter& copy) {
    const bool found = from.read(source, [&](std::string_view piece) { copy.write(piece); });
    if (!found) fail<NotFoundError>("'{}' has vanished", from.path_of(source));
  });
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
                       checksum.add(std::as_bytes(std::span(piece)));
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
