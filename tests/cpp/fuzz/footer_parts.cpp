#include <parquet/exception.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <memory>
#include <vector>

#include "core/limits.h"
#include "formats/parquet/footer_outline.h"
#include "fuzz/decoders.h"
#include "headrace/error.h"

namespace headrace::fuzz {
namespace {

/// Returns null if Arrow refuses the footer.
std::shared_ptr<parquet::FileMetaData> arrows_footer(Cell footer) {
  auto length = static_cast<uint32_t>(footer.size());
  try {
    auto metadata = parquet::FileMetaData::Make(footer.data(), &length);
    for (int i = 0; i < metadata->num_row_groups(); ++i) std::ignore = metadata->RowGroup(i);
    return metadata;
  } catch (const parquet::ParquetException&) {
    return nullptr;
  }
}

}  // namespace

void parquet_nesting(std::string_view input) {
  const std::vector<std::byte> footer(cell_of(input).begin(), cell_of(input).end());
  const formats::FooterOutline outline(footer);
  if (outline.too_deep()) {
    require(std::ssize(input) >= kMaxNesting, "each level takes a byte");
    return;
  }
  const auto whole = arrows_footer(footer);
  if (!whole) throw DataError("Arrow refuses the footer");
  int groups = 0;
  for (int64_t index = 0; index < outline.parts(); ++index) {
    const auto part = arrows_footer(outline.part(index));
    require(part && part->schema()->Equals(*whole->schema()), "a part has the whole's schema");
    for (int i = 0; i < part->num_row_groups(); ++i, ++groups) {
      require(
          groups < whole->num_row_groups() && part->RowGroup(i)->Equals(*whole->RowGroup(groups)),
          "a part has the whole's next row groups");
    }
  }
  require(groups == whole->num_row_groups(), "the parts have all row groups");
}

}  // namespace headrace::fuzz
