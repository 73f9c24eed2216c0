#include "formats/simple/file_source.h"

#include <algorithm>
#include <numeric>

#include "formats/values/column_builder.h"
#include "storage/listing/file_tree.h"

namespace headrace::formats {
namespace {

class WholeFileSource : public Source {
 public:
  WholeFileSource(storage::FileTree files, const std::vector<FileColumn>& columns,
                  std::vector<int64_t> labels, storage::FileTree::Survey survey)
      : files_(std::move(files)), labels_(std::move(labels)) {
    const int64_t rows = files_.size();
    manifest_.row_bytes = survey.mean_bytes;
    for (const FileColumn& column : columns) add_column(column);
    manifest_.block_starts.resize(rows + 1);
    std::iota(manifest_.block_starts.begin(), manifest_.block_starts.end(), 0);
    manifest_.fingerprint = survey.fingerprint.add(rows).hex();
    manifest_.title = files_.title();
    manifest_.random_access = true;
    manifest_.remote = files_.remote();
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (holds_[columns[i]] == Holds::kContent) {
        read_contents(ids, out[i], pool);
      } else if (holds_[columns[i]] == Holds::kPath) {
        write_paths(ids, manifest_.schema[columns[i]], out[i], pool);
      } else {
        std::ranges::transform(ids, out[i].values.as<int64_t>().begin(),
                               [&](int64_t id) { return labels_[files_.folder_of(id)]; });
      }
    }
  }

  /// A path need not be UTF-8.
  [[nodiscard]] bool may_have_gaps(int column) const override {
    return holds_[column] == Holds::kPath;
  }

  [[nodiscard]] std::string identity() const override {
    const auto label_hash = static_cast<int64_t>(hash_bytes(std::as_bytes(std::span(labels_))));
    return Fingerprint().add(files_.identity()).add(label_hash).hex();
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    return fmt::format("'{}'", files_.path(id));
  }

 private:
  using Holds = FileColumn::Holds;

  void add_column(const FileColumn& column) {
    holds_.push_back(column.holds);
    if (column.holds == Holds::kContent) {
      manifest_.schema.push_back({.name = column.name, .kind = Kind::kBytes});
      manifest_.cell_bytes.push_back(manifest_.row_bytes);
    } else if (column.holds == Holds::kPath) {
      manifest_.schema.push_back({.name = column.name, .kind = Kind::kString});
      manifest_.cell_bytes.push_back(std::ssize(files_.path(files_.size() / 2)));
    } else {
      manifest_.schema.push_back({.name = column.name, .dtype = DType::kInt64});
      manifest_.cell_bytes.push_back(sizeof(int64_t));
    }
  }

  void read_contents(std::span<const int64_t> ids, Column& out, const BufferPool& pool) const {
    out = {};
    for (const int64_t id : ids) {
      const Buffer& bytes = out.owners.emplace_back(files_.read(id, pool));
      out.cells.emplace_back(bytes.as<std::byte>());
    }
  }

  void write_paths(std::span<const int64_t> ids, const Field& field, Column& out,
                   const BufferPool& pool) const {
    out = {};
    ColumnBuilder builder(field, pool);
    builder.start(out);
    for (const int64_t id : ids) builder.put(cell_of(files_.path(id)));
    builder.finish();
  }

  storage::FileTree files_;
  std::vector<int64_t> labels_;  ///< Of each folder.
  std::vector<Holds> holds_;     ///< Of each column.
};

}  // namespace

OpenFiles open_files(std::shared_ptr<const storage::FileSystem> system, storage::FileListPtr files,
                     const std::vector<FileColumn>& columns, std::vector<int64_t> labels) {
  storage::FileTree tree(std::move(system), std::move(files));
  const storage::FileTree::Survey survey = tree.survey();
  return {std::make_shared<WholeFileSource>(std::move(tree), columns, std::move(labels), survey),
          survey.stamp, survey.identity};
}

}  // namespace headrace::formats
