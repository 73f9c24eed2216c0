#include "train/run/run_folder.h"

#include <algorithm>
#include <filesystem>

#include "core/thread/cancellation.h"
#include "storage/remote/segmented_file_system.h"
#include "storage/s3/writer.h"

namespace headrace::train {

RunFolder::RunFolder(const std::string& path, const StorageOptions& options,
                     storage::Durability durability, storage::Access access)
    : path_(storage::writable_path(path)),
      files_(storage::file_system_for(path_, options)),
      retrier_(std::make_shared<FullDiskRetrier>(options.retry_seconds)) {
  files_ = remote() ? storage::with_segments(files_, storage::kMaxS3UploadBytes)
                    : storage::local_file_system(durability, access);
}

std::string RunFolder::path_of(std::string_view name) const {
  return name.empty() ? path_ : path_ + '/' + std::string(name);
}

std::vector<std::string> RunFolder::list(std::string_view folder) const {
  const std::string root = path_of(folder);
  std::vector<std::string> names;
  if (!files_->stat(root)) return names;
  for (const storage::FileInfo& file : files_->list(root, /*recursive=*/true)) {
    names.push_back(file.path.substr(root.size() + 1));
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> RunFolder::entries(std::string_view folder) const {
  const std::string root = path_of(folder);
  std::vector<std::string> names;
  if (const auto info = files_->stat(root); !info || !info->folder) return names;
  for (const storage::FileInfo& entry : files_->list(root, /*recursive=*/false)) {
    names.push_back(entry.path.substr(root.size() + 1));
  }
  return names;
}

bool RunFolder::has(std::string_view name) const {
  return files_->stat(path_of(name)).has_value();
}

bool RunFolder::read(std::string_view name,
                     const std::function<void(std::string_view)>& take) const {
  const std::optional<storage::FileInfo> info = files_->stat(path_of(name));
  if (!info || info->folder) return false;
  const auto file = files_->open(*info);
  std::string piece;
  for (int64_t offset = 0; offset < info->size; offset += kPieceBytes) {
    check_cancelled();
    piece.resize(std::min(kPieceBytes, info->size - offset));
    file->read(offset, std::as_writable_bytes(std::span(piece)));
    take(piece);
  }
  return true;
}

std::optional<std::string> RunFolder::read(std::string_view name) const {
  const std::optional<storage::FileInfo> info = files_->stat(path_of(name));
  if (!info || info->folder) return std::nullopt;
  return storage::read_index_file(*files_->open(*info), *info);
}

void RunFolder::write(std::string_view name,
                      const std::function<void(storage::FileWriter&)>& fill) const {
  retrier_->run([&] {
    const auto writer = files_->create(path_of(name));
    fill(*writer);
    writer->commit();
  });
}

void RunFolder::write(std::string_view name, std::string_view bytes) const {
  write(name, [&](storage::FileWriter& file) { file.write(std::as_bytes(std::span(bytes))); });
}

void RunFolder::remove(std::string_view name) const {
  files_->remove(path_of(name));
}

void RunFolder::remove_folder(std::string_view folder) const {
  if (remote()) {
    for (const std::string& file : list(folder)) remove(std::string(folder) + '/' + file);
    return;
  }
  std::error_code left_for_later;
  std::filesystem::remove_all(path_of(folder), left_for_later);
}

void RunFolder::remove_if_empty(std::string_view folder) const {
  if (!remote() && list(folder).empty()) remove_folder(folder);
}

}  // namespace headrace::train
