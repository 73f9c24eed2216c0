#include "dataset/files/file_loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "core/column/cells.h"
#include "core/thread/parallel_for.h"

namespace headrace::dataset {
namespace {

class FileLoader : public ColumnTransform {
 public:
  FileLoader(Plan plan, NodePtr names, std::shared_ptr<const NamedFiles> files, bool remote)
      : plan_(std::move(plan)),
        names_(std::move(names)),
        files_(std::move(files)),
        remote_(remote) {}

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    out.cells.assign(rows.size(), {});
    out.owners.resize(rows.size());
    std::vector<std::string> troubles(rows.size());
    const Call call(*this);
    parallel_for(rows.size(), call.requests, [&](int64_t row, int /*worker*/) {
      if (rows.bad.has(row)) return;
      NamedFiles::Found found = files_->find(text_of(inputs[0]->cells[row]));
      troubles[row] = std::move(found.trouble);
      if (!troubles[row].empty()) return;
      out.owners[row] = files_->read(found.file, rows.pool);
      out.cells[row] = out.owners[row].as<const std::byte>();
    });
    for (int64_t row = 0; row < rows.size(); ++row) {
      if (troubles[row].empty()) continue;
      rows.bad.add(row, fmt::format("cannot load the file of column '{}' in {}: {}",
                                    names_->field.name, rows.locate(row), troubles[row]));
    }
  }

  [[nodiscard]] bool finds_bad_rows() const override { return true; }

  [[nodiscard]] int64_t wanted_threads() const override { return remote_ ? kRemoteThreads : 0; }

  /// What follows a function without a version is never found by a later program anyway.
  [[nodiscard]] std::string files_identity() const override {
    return names_->lineage.unversioned ? "" : identify_named_files(plan_, names_, *files_);
  }

 private:
  static constexpr int kRemoteThreads = 64;

  /// A call that is under way. A loader makes many at once, with a few rows each, and a cache few
  /// with many rows. So each call has the more requests in flight, the fewer others there are.
  class Call {
   public:
    explicit Call(const FileLoader& loader)
        : requests(loader.remote_ ? std::clamp(2 * kRemoteThreads / ++loader.calls_, 1, 32) : 1),
          loader_(loader) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      if (loader_.remote_) --loader_.calls_;
    }

    const int requests;

   private:
    const FileLoader& loader_;
  };

  Plan plan_;
  NodePtr names_;
  std::shared_ptr<const NamedFiles> files_;
  bool remote_;
  mutable std::atomic<int> calls_ = 0;
};

}  // namespace

std::shared_ptr<const Transform> file_loader(const Plan& plan, NodePtr names,
                                             std::shared_ptr<const NamedFiles> files, bool remote) {
  return std::make_shared<FileLoader>(plan, std::move(names), std::move(files), remote);
}

}  // namespace headrace::dataset
