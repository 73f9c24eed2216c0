#include "storage/remote/segmented_file_system.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "temporary_folder.h"

namespace headrace::storage {
namespace {

class SegmentedFileSystemTest : public testing::Test {
 protected:
  static std::vector<char> letters(int64_t size) {
    std::vector<char> content(size);
    std::iota(content.begin(), content.end(), static_cast<char>(size));
    return content;
  }

  [[nodiscard]] std::unique_ptr<FileWriter> begin_file(int64_t size) const {
    auto writer = files->create(path);
    const std::vector<char> content = letters(size);
    const auto bytes = std::as_bytes(std::span(content));
    writer->write(bytes.first(size / 4));
    writer->write(bytes.subspan(size / 4));
    return writer;
  }

  [[nodiscard]] std::vector<char> read_from(int64_t offset) const {
    const FileInfo info = files->stat(path).value_or(FileInfo{});
    std::vector<char> content(info.size - offset);
    files->open(info)->read(offset, std::as_writable_bytes(std::span(content)));
    return content;
  }

  static constexpr int64_t kSegmentBytes = 10;
  TemporaryFolder folder;
  std::string path = folder.path() + "/state";
  std::shared_ptr<const FileSystem> plain = file_system_for(path);
  std::shared_ptr<const FileSystem> files = with_segments(plain, kSegmentBytes);
};

TEST_F(SegmentedFileSystemTest, AFileOfAnySizeIsOneFileOfSegmentsWithinTheLimit) {
  for (const int64_t size : {1, 9, 10, 11, 20, 35}) {
    begin_file(size)->commit();
    const std::vector<char> content = letters(size);
    EXPECT_EQ(read_from(0), content);
    EXPECT_EQ(read_from(size / 2), std::vector(content.begin() + (size / 2), content.end()));
    const std::vector<FileInfo> listed = files->list(folder.path(), true);
    ASSERT_EQ(listed.size(), 1);
    EXPECT_EQ(listed[0].size, size);
    const std::vector<FileInfo> stored = plain->list(folder.path(), true);
    EXPECT_EQ(std::ssize(stored), (size / kSegmentBytes) + 1);
    EXPECT_LE(std::ranges::max(stored, {}, &FileInfo::size).size, kSegmentBytes);
    files->remove(path);
    EXPECT_TRUE(plain->list(folder.path(), true).empty());
  }
}

TEST_F(SegmentedFileSystemTest, AFileDoesNotGoOnInTheSegmentsOfALongerOneThatItReplaced) {
  for (const int64_t size : {35, 20, 10, 5}) {
    begin_file(size)->commit();
    EXPECT_EQ(read_from(0), letters(size));
  }
}

TEST_F(SegmentedFileSystemTest, AnUnfinishedFileDoesNotExistButItsSegmentsCanBeRemoved) {
  begin_file(35).reset();
  EXPECT_FALSE(files->stat(path));
  for (const FileInfo& file : files->list(folder.path(), true)) files->remove(file.path);
  EXPECT_TRUE(plain->list(folder.path(), true).empty());
}

}  // namespace
}  // namespace headrace::storage
