#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "formats/simple/file_selection.h"
#include "formats/simple/file_source.h"

namespace headrace::dataset {

struct ReadFiles {
  std::vector<std::string> paths;  ///< Emptied once the files are found, as it may be as long.
  FilesOptions options;
  storage::FileListPtr files;

  static FileFormat format() {
    return {Format::kFiles,
            "files",
            {},
            [](std::string_view /*path*/, std::string_view /*start*/) { return false; },
            [](const std::string& path) { return read_files({path}); }};
  }

  void apply(Plan& plan) {
    resolve_paths(paths, options.storage);
    const auto system = files ? formats::file_system_of(*files, options.storage)
                              : storage::file_system_for_all(paths, options.storage);
    if (!files) {
      files = formats::select_files(
          *system, std::exchange(paths, {}),
          [](std::string_view /*given*/, std::string_view /*file*/) { return true; });
    }
    using enum formats::FileColumn::Holds;
    const auto [source, stamp, identity] =
        formats::open_files(system, files, {{"path", kPath}, {"bytes", kContent}});
    plan.set_source(source);
    plan.set_stamp(stamp, identity);
  }
};
HEADRACE_FIELDS(ReadFiles, paths, options, files)
HEADRACE_OP(ReadFiles)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_files(const std::vector<std::string>& paths, const FilesOptions& options) {
  return dataset::read_with(dataset::ReadFiles{paths, options});
}

}  // namespace headrace
