#include "storage/memory/file_system.h"

#include <algorithm>

#include "core/fail.h"

namespace headrace::storage {
namespace {

class MemoryFile : public File {
 public:
  MemoryFile(Buffer content, FileInfo info)
      : content_(std::move(content)), info_(std::move(info)) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    check_range(info_, offset, std::ssize(out));
    std::copy_n(content_.data() + offset, out.size(), out.begin());
  }

 private:
  Buffer content_;
  FileInfo info_;
};

class MemoryFileSystem : public FileSystem {
 public:
  MemoryFileSystem(Buffer content, FileInfo info)
      : content_(std::move(content)), info_(std::move(info)) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    return path == info_.path ? std::optional(info_) : std::nullopt;
  }
  [[nodiscard]] std::vector<FileInfo> list(const std::string& /*folder*/,
                                           bool /*recursive*/) const override {
    return {info_};
  }
  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& /*file*/) const override {
    return memory_file(content_, info_);
  }
  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& path) const override {
    fail<IoError>("cannot write '{}' beside '{}'", path, info_.path);
  }
  void remove(const std::string& path) const override { fail<IoError>("cannot remove '{}'", path); }

 private:
  Buffer content_;
  FileInfo info_;
};

}  // namespace

std::unique_ptr<File> memory_file(Buffer content, FileInfo info) {
  return std::make_unique<MemoryFile>(std::move(content), std::move(info));
}

FileSet memory_file_set(const Buffer& content, const std::string& kind) {
  const uint64_t hash = hash_bytes(content.as<const std::byte>());
  const FileInfo info{fmt::format("<{} {:016x}>", kind, hash), content.size()};
  return {std::make_shared<MemoryFileSystem>(content, info), {info}};
}

}  // namespace headrace::storage
