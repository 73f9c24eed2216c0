#include <gtest/gtest.h>

#include <set>

#include "storage/file_system.h"
#include "temporary_folder.h"

namespace headrace::storage {
namespace {

TEST(LocalFileSystemTest, ADraftsNameHasNoPartThatAnotherHostCouldRepeat) {
  const TemporaryFolder folder;
  const auto files = file_system_for(folder.path());
  const auto first = files->create(folder.path() + "/a");
  const auto second = files->create(folder.path() + "/a");
  // A pid and a counter would make the names agree up to their last digits.
  const size_t length = (folder.path() + "/.headrace-").size() + 16;
  std::set<std::string> starts;
  for (const FileInfo& draft : files->list(folder.path(), false)) {
    EXPECT_EQ(draft.path.size(), length + 16 + std::string_view(".part").size());
    starts.insert(draft.path.substr(0, length));
  }
  EXPECT_EQ(starts.size(), 2);
}

}  // namespace
}  // namespace headrace::storage
