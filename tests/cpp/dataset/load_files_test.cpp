#include <gtest/gtest.h>

#include <fstream>

#include "core/column/cells.h"
#include "headrace/dataset.h"
#include "temporary_folder.h"

namespace headrace::dataset {
namespace {

TEST(LoadFilesTest, ThePathsOfReadFilesLoadTheSameBytesAfterSerialising) {
  const TemporaryFolder folder;
  const std::vector<std::string> paths = {folder.path() + "/b.jpg", folder.path() + "/a.jpg"};
  for (const std::string& path : paths) std::ofstream(path) << path;
  const Dataset files =
      read_files(paths).load_files("path", {.root = folder.path(), .into = "again"});
  const Batch batch = Dataset::deserialize(files.serialize()).first_rows(2);
  const Batch images = read_image_list(paths, {.paths = true}).first_rows(2);
  for (size_t row = 0; row < paths.size(); ++row) {
    for (const Column& column :
         {batch["path"], batch["bytes"], batch["again"], images["image"], images["path"]})
      EXPECT_EQ(text_of(column.cells[row]), paths[row]);
  }
}

}  // namespace
}  // namespace headrace::dataset
