#include <gtest/gtest.h>

#include <fstream>

#include "core/column/cells.h"
#include "headrace/dataset.h"
#include "headrace/nested.h"
#include "temporary_folder.h"

namespace headrace {
namespace {

std::string saved_text(const TemporaryFolder& folder, const std::string& text) {
  const std::string path = folder.path() + "/rows";
  std::ofstream(path) << text;
  return path;
}

TEST(TextReaders, TakeTheirOptionsFromCpp) {
  const TemporaryFolder folder;
  const std::string path = saved_text(folder, "Prices\nzip;price\n01067;1,5\n");
  const Batch batch =
      read_csv({path}, {.types = {{"price", "float32"}}, .decimal = ",", .skip_rows = 1})
          .first_rows(1);
  EXPECT_EQ(text_of(batch["zip"].cells.at(0)), "01067");
  EXPECT_EQ(batch["price"].values.as<float>()[0], 1.5F);
  EXPECT_EQ(read_text({path}).size(), 3);
}

TEST(TextReaders, GiveNestedJsonAsTokens) {
  using enum NestedToken::Type;
  const TemporaryFolder folder;
  const Batch batch = read_json({saved_text(folder, R"({"m": {"k": [7, null]}})")}).first_rows(1);
  NestedReader reader(batch["m"].cells.at(0));
  EXPECT_EQ(reader.next().type, kMap);
  EXPECT_EQ(reader.next().text(), "k");
  EXPECT_EQ(reader.next().type, kList);
  EXPECT_EQ(reader.next().integer, 7);
  for (const auto type : {kNull, kEnd, kEnd}) EXPECT_EQ(reader.next().type, type);
  EXPECT_TRUE(reader.at_end());
}

}  // namespace
}  // namespace headrace
