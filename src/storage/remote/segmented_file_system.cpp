#include "storage/remote/segmented_file_system.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace headrace::storage {
namespace {

std::string segment_path(const std::string& path, int64_t segment) {
  return segment == 0 ? path : fmt::format("{}.segment-{}", path, segment);
}

class SegmentedFile : public File {
 public:
  SegmentedFile(FileInfo info, std::vector<std::unique_ptr<File>> segments, int64_t segment_bytes)
      : info_(std::move(info)), segments_(std::move(segments)), segment_bytes_(segment_bytes) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    check_range(info_, offset, std::ssize(out));
    while (!out.empty()) {
      const int64_t within = offset % segment_bytes_;
      const int64_t bytes = std::min(std::ssize(out), segment_bytes_ - within);
      segments_[offset / segment_bytes_]->read(within, out.first(bytes));
      out = out.subspan(bytes);
      offset += bytes;
    }
  }

 private:
  FileInfo info_;
  std::vector<std::unique_ptr<File>> segments_;
  int64_t segment_bytes_;
};

class SegmentedWriter : public FileWriter {
 public:
  SegmentedWriter(std::shared_ptr<const FileSystem> inner, std::string path, int64_t segment_bytes)
      : inner_(std::move(inner)),
        path_(std::move(path)),
        segment_bytes_(segment_bytes),
        first_(inner_->create(path_)) {}

  void write(std::span<const std::byte> bytes) override {
    while (!bytes.empty()) {
      const int64_t taken = std::min(std::ssize(bytes), segment_bytes_ - (size_ % segment_bytes_));
      (later_ ? later_ : first_)->write(bytes.first(taken));
      bytes = bytes.subspan(taken);
      size_ += taken;
      if (size_ % segment_bytes_ != 0) continue;
      // The next segment is made even if it stays empty, so that an older file's is never read.
      if (later_) later_->commit();
      later_ = inner_->create(segment_path(path_, size_ / segment_bytes_));
    }
  }

  void commit() override {
    if (later_) later_->commit();
    first_->commit();
  }

 private:
  std::shared_ptr<const FileSystem> inner_;
  std::string path_;
  int64_t segment_bytes_;
  int64_t size_ = 0;
  std::unique_ptr<FileWriter> first_;
  std::unique_ptr<FileWriter> later_;
};

class SegmentedFileSystem : public FileSystem {
 public:
  SegmentedFileSystem(std::shared_ptr<const FileSystem> inner, int64_t segment_bytes)
      : inner_(std::move(inner)), segment_bytes_(segment_bytes) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    std::optional<FileInfo> info = inner_->stat(path);
    if (!info) return std::nullopt;
    for (const FileInfo& segment : segments_after(*info)) info->size += segment.size;
    return info;
  }

  [[nodiscard]] std::vector<FileInfo> list(const std::string& folder,
                                           bool recursive) const override {
    std::vector<FileInfo> entries = inner_->list(folder, recursive);
    std::set<std::string> joined;
    for (FileInfo& entry : entries) {
      for (const FileInfo& segment : segments_after(entry)) {
        entry.size += segment.size;
        joined.insert(segment.path);
      }
    }
    std::erase_if(entries, [&](const FileInfo& entry) { return joined.contains(entry.path); });
    return entries;
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    if (file.size <= segment_bytes_) return inner_->open(file);
    FileInfo first = file;
    first.size = segment_bytes_;
    std::vector<std::unique_ptr<File>> segments;
    segments.push_back(inner_->open(first));
    int64_t size = first.size;
    for (const FileInfo& segment : segments_after(first)) {
      segments.push_back(inner_->open(segment));
      size += segment.size;
    }
    if (size != file.size) fail_changed(file);
    return std::make_unique<SegmentedFile>(file, std::move(segments), segment_bytes_);
  }

  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& path) const override {
    return std::make_unique<SegmentedWriter>(inner_, path, segment_bytes_);
  }

  void remove(const std::string& path) const override {
    const std::optional<FileInfo> first = inner_->stat(path);
    if (!first) return;
    inner_->remove(path);
    for (const FileInfo& segment : segments_after(*first)) inner_->remove(segment.path);
  }

  [[nodiscard]] std::string host() const override { return inner_->host(); }

 private:
  /// A missing segment ends the file early, which a reader sees as a file that was cut short.
  [[nodiscard]] std::vector<FileInfo> segments_after(const FileInfo& first) const {
    std::vector<FileInfo> later;
    for (int64_t size = first.size; size == segment_bytes_; size = later.back().size) {
      std::optional<FileInfo> next = inner_->stat(segment_path(first.path, std::ssize(later) + 1));
      if (!next) break;
      later.push_back(std::move(*next));
    }
    return later;
  }

  std::shared_ptr<const FileSystem> inner_;
  int64_t segment_bytes_;
};

}  // namespace

std::shared_ptr<const FileSystem> with_segments(std::shared_ptr<const FileSystem> inner,
                                                int64_t segment_bytes) {
  return std::make_shared<SegmentedFileSystem>(std::move(inner), segment_bytes);
}

}  // namespace headrace::storage
