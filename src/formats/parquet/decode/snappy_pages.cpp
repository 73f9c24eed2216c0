#include "formats/parquet/decode/snappy_pages.h"

#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>

#include <algorithm>
#include <limits>

#include "formats/io/snappy.h"
#include "formats/parquet/decode/chunk_stream.h"

namespace headrace::formats {
namespace {

class SnappyPages : public parquet::PageReader {
 public:
  SnappyPages(std::unique_ptr<parquet::PageReader> stored, BufferPool pool)
      : stored_(std::move(stored)), pool_(std::move(pool)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = stored_->NextPage();
    if (const auto* words = dynamic_cast<parquet::DictionaryPage*>(page.get())) {
      return std::make_shared<parquet::DictionaryPage>(expand(*page, 0), words->num_values(),
                                                       words->encoding(), words->is_sorted());
    }
    if (const auto* v1 = dynamic_cast<parquet::DataPageV1*>(page.get())) {
      return std::make_shared<parquet::DataPageV1>(
          expand_data(*v1, 0), v1->num_values(), v1->encoding(), v1->definition_level_encoding(),
          v1->repetition_level_encoding(), v1->uncompressed_size());
    }
    const auto* v2 = dynamic_cast<parquet::DataPageV2*>(page.get());
    if (v2 == nullptr || !v2->is_compressed()) return page;
    const int32_t definition_bytes = v2->definition_levels_byte_length();
    const int32_t repetition_bytes = v2->repetition_levels_byte_length();
    return std::make_shared<parquet::DataPageV2>(
        expand_data(*v2, int64_t{definition_bytes} + repetition_bytes), v2->num_values(),
        v2->num_nulls(), v2->num_rows(), v2->encoding(), definition_bytes, repetition_bytes,
        v2->uncompressed_size());
  }

  void set_max_page_header_size(uint32_t size) override { stored_->set_max_page_header_size(size); }

 private:
  /// Decompresses a page. Its first `plain_bytes` are copied as they are, since a version 2 page
  /// does not compress its levels.
  std::shared_ptr<arrow::Buffer> expand(const parquet::Page& page, int64_t plain_bytes) {
    const auto stored = std::as_bytes(std::span(page.data(), page.size()));
    if (plain_bytes > std::ssize(stored)) throw parquet::ParquetException("a page is too short");
    const auto block = stored.subspan(plain_bytes);
    const auto content = block.empty() ? std::optional<int64_t>(0) : snappy::content_bytes(block);
    const int64_t bytes = plain_bytes + content.value_or(0);
    if (!content || bytes > std::numeric_limits<int32_t>::max()) {
      throw parquet::ParquetException("a page is not Snappy data");
    }
    const Buffer buffer = pool_.allocate(bytes + snappy::kSlackBytes);
    std::copy_n(stored.data(), plain_bytes, buffer.data());
    if (!block.empty() && !snappy::decompress(block, buffer.data() + plain_bytes)) {
      throw parquet::ParquetException("a page is not Snappy data");
    }
    return std::make_shared<PageBuffer>(buffer.slice(0, bytes));
  }

  std::shared_ptr<arrow::Buffer> expand_data(const parquet::DataPage& page, int64_t plain_bytes) {
    auto content = expand(page, plain_bytes);
    if (content->size() != page.uncompressed_size()) {
      throw parquet::ParquetException("a page is not as long as its header says");
    }
    return content;
  }

  std::unique_ptr<parquet::PageReader> stored_;
  BufferPool pool_;
};

}  // namespace

std::unique_ptr<parquet::PageReader> with_snappy(std::unique_ptr<parquet::PageReader> stored,
                                                 BufferPool pool) {
  return std::make_unique<SnappyPages>(std::move(stored), std::move(pool));
}

}  // namespace headrace::formats
