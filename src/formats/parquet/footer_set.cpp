#include "formats/parquet/footer_set.h"

#include <algorithm>
#include <mutex>

#include "core/column/cells.h"
#include "core/host.h"
#include "core/ipc/wire.h"
#include "core/progress.h"
#include "core/thread/parallel_for.h"
#include "formats/io/index_name.h"
#include "formats/lake/table_schema.h"

namespace headrace::formats {
namespace {

using Footers = std::vector<ParquetFooter>;

Footers read_footers(const storage::FileSet& files, bool nested, const TableSchema* table) {
  Footers footers(files.files.size());
  Progress progress("reading Parquet footers", std::ssize(footers), "files");
  std::mutex mutex;
  std::shared_ptr<const std::vector<ParquetColumn>> latest;
  const int cpus = std::min(usable_cpus(), 16);
  const int threads = files.file_system->remote() ? 64 : cpus;
  const auto threads_each =
      static_cast<int>(cpus / std::clamp<int64_t>(std::ssize(footers), 1, cpus));
  parallel_for(std::ssize(footers), threads, [&](int64_t i, int /*worker*/) {
    footers[i] = read_parquet_footer(*files.open(i), files.files[i], nested, table, threads_each);
    progress.add(1);
    const std::scoped_lock lock(mutex);
    if (latest && *latest == *footers[i].columns) footers[i].columns = latest;
    latest = footers[i].columns;
  });
  return footers;
}

/// A footer whose columns are those of the one before does not repeat them.
Buffer encode_footers(const Footers& footers) {
  wire::Writer write;
  const std::vector<ParquetColumn>* latest = nullptr;
  for (const ParquetFooter& footer : footers) {
    const bool same = latest != nullptr && *latest == *footer.columns;
    latest = footer.columns.get();
    write(same ? std::nullopt : std::optional(*latest), footer.row_groups, footer.value_bytes,
          footer.always_compressed);
    if (std::ssize(write.bytes) > storage::kMaxCarriedIndexBytes) return {};
  }
  Buffer bytes = allocate_buffer(std::ssize(write.bytes));
  std::ranges::copy(cell_of(write.bytes), bytes.data());
  return bytes;
}

Footers decode_footers(const Buffer& bytes, size_t count) {
  wire::Reader read(text_of(bytes.as<const std::byte>()));
  Footers footers(count);
  std::shared_ptr<const std::vector<ParquetColumn>> latest;
  for (ParquetFooter& footer : footers) {
    std::optional<std::vector<ParquetColumn>> columns;
    read(columns, footer.row_groups, footer.value_bytes, footer.always_compressed);
    if (columns) latest = std::make_shared<const std::vector<ParquetColumn>>(std::move(*columns));
    footer.columns = latest;
  }
  return footers;
}

}  // namespace

std::shared_ptr<const Footers> parquet_footers(const storage::FileSet& files, bool nested,
                                               storage::Indexes& indexes,
                                               const TableSchema* table) {
  // Raise the number if a member gets another meaning.
  const std::string name =
      index_name<Field, ParquetColumn, LeafAnnotation, NestedNode, ParquetRowGroup, ParquetChunk>(
          nested ? "nested parquet footers 1" : "parquet footers 1", files) +
      (table != nullptr ? table->hash() : "");
  const std::optional<Buffer> received = indexes.find(name);
  auto footers =
      std::make_shared<const Footers>(received ? decode_footers(*received, files.files.size())
                                               : read_footers(files, nested, table));
  indexes.carried[name] = [footers] { return encode_footers(*footers); };
  return footers;
}

}  // namespace headrace::formats
