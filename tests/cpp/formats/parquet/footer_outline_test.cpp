#include "formats/parquet/footer_outline.h"

#include <gtest/gtest.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>
#include <parquet/schema.h>

#include <string>
#include <vector>

namespace headrace::formats {
namespace {

// The fuzzer's footers are too small to be cut.
TEST(FooterOutline, CutsALargeFooterIntoPartsThatHoldItsRowGroupsInOrder) {
  using parquet::Repetition;
  constexpr int kRowGroups = 1200;
  parquet::SchemaDescriptor schema;
  schema.Init(parquet::schema::GroupNode::Make("schema", Repetition::REQUIRED,
                                               {parquet::schema::Int32(std::string(250, 'x'))}));
  const auto builder =
      parquet::FileMetaDataBuilder::Make(&schema, parquet::default_writer_properties());
  for (int index = 0; index < kRowGroups; ++index) {
    parquet::RowGroupMetaDataBuilder* const group = builder->AppendRowGroup();
    group->set_num_rows(index);
    group->NextColumnChunk()->Finish(index, 0, 0, 4, 100, 100, false, false, {}, {});
    group->Finish(100, static_cast<int16_t>(index));
  }
  const auto whole = builder->Finish();
  const std::string footer = whole->SerializeToString();

  const FooterOutline outline(cell_of(footer));
  EXPECT_GT(outline.parts(), 2);
  int groups = 0;
  for (int64_t index = 0; index < outline.parts(); ++index) {
    const std::vector<std::byte> bytes = outline.part(index);
    auto length = static_cast<uint32_t>(bytes.size());
    const auto part = parquet::FileMetaData::Make(bytes.data(), &length);
    ASSERT_TRUE(part->schema()->Equals(schema));
    ASSERT_EQ(part->created_by(), whole->created_by());
    for (int i = 0; i < part->num_row_groups(); ++i, ++groups)
      ASSERT_TRUE(part->RowGroup(i)->Equals(*whole->RowGroup(groups))) << groups;
  }
  EXPECT_EQ(groups, kRowGroups);
}

}  // namespace

}  // namespace headrace::formats
