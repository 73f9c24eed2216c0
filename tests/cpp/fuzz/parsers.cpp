#include "fuzz/parsers.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "core/column/cells.h"
#include "core/fingerprint.h"
#include "core/json_depth.h"
#include "formats/arrow/source.h"
#include "formats/mds/source.h"
#include "formats/parquet/tensor_shape.h"
#include "formats/simple/idx.h"
#include "formats/tokens/megatron_index.h"
#include "formats/tokens/token_source.h"
#include "formats/webdataset/source.h"
#include "fuzz/decoders.h"
#include "fuzz/images.h"
#include "fuzz/text.h"
#include "headrace/cursor.h"
#include "headrace/report.h"
#include "image/codec/exif.h"
#include "temporary_folder.h"
#include "train/checkpoint/checkpoint.h"
#include "train/checkpoint/saved_state.h"
#include "train/checkpoint/state_archive.h"
#include "train/metrics/metrics_json.h"

namespace headrace::fuzz {
namespace {

/// Returns its path.
std::string put_file(const std::string& name, std::string_view content) {
  static const TemporaryFolder folder;
  const std::filesystem::path path = std::filesystem::path(folder.path()) / name;
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

/// The text before the first NUL, and what follows it.
std::pair<std::string_view, std::string_view> split(std::string_view input) {
  const size_t end = std::min(input.find('\0'), input.size());
  return {input.substr(0, end), input.substr(std::min(end + 1, input.size()))};
}

/// The first rows of the first blocks, with every byte of their cells.
void read_some(const formats::Source& source) {
  const formats::Manifest& manifest = source.manifest();
  const BufferPool pool(0);
  std::vector<int> columns;
  for (int i = 0; i < std::ssize(manifest.schema); ++i) {
    if (manifest.schema[i].kind != Kind::kUnsupported) columns.push_back(i);
  }
  for (int64_t block = 0; block < std::min<int64_t>(manifest.blocks(), 4); ++block) {
    const Range ids = manifest.block_ids(block);
    const auto scanner = source.scan(ids, columns, pool);
    for (int64_t row = 0; row < std::min<int64_t>(ids.size(), 32); ++row) {
      std::vector<Column> out(columns.size());
      for (size_t i = 0; i < out.size(); ++i) {
        const Field& field = manifest.schema[columns[i]];
        if (!field.ragged()) out[i].values = pool.allocate(field.row_bytes());
      }
      scanner->next(1, out);
      for (size_t i = 0; i < out.size(); ++i) {
        require(out[i].cells.size() == (manifest.schema[columns[i]].ragged() ? 1U : 0U),
                "a ragged row is one cell");
        for (const Cell cell : out[i].cells) std::ignore = hash_bytes(cell);
      }
    }
  }
}

/// No mutation would keep a header's checksum, so one that starts with '?' is filled in.
void tar(std::string_view input) {
  std::string archive(input);
  for (size_t at = 0; at + 512 <= archive.size(); at += 512) {
    if (archive[at + 148] != '?') continue;
    archive.replace(at + 148, 8, 8, ' ');
    const auto* const header = reinterpret_cast<const uint8_t*>(&archive[at]);
    archive.replace(at + 148, 6, fmt::format("{:06o}", std::accumulate(header, header + 512, 0)));
  }
  storage::Indexes indexes;
  read_some(*formats::open_webdataset(storage::find_files({put_file("shard.tar", archive)}), {},
                                      indexes));
}

/// The index, in which '$' stands for the shard's size; a NUL; and the shard.
void mds(std::string_view input) {
  const auto [pattern, shard] = split(input);
  std::string index;
  for (const char letter : pattern)
    index += letter == '$' ? std::to_string(shard.size()) : std::string(1, letter);
  put_file("mds/s", shard);
  read_some(
      *formats::open_mds(storage::find_files({put_file("mds/index.json", index)}), {}).source);
}

void arrow_ipc(std::string_view input) {
  const storage::FileSet files = storage::find_files({put_file("table.arrow", input)});
  for (const bool nested : {false, true}) {
    storage::Indexes indexes;
    const formats::SourcePtr source = formats::open_arrow(files, {.nested = nested}, indexes);
    // A loader would check its memory budget first.
    const auto huge = [](const Field& field) { return field.row_bytes() > kMiB; };
    if (std::ranges::none_of(source->manifest().schema, huge)) read_some(*source);
  }
}

void idx(std::string_view input) {
  read_some(*formats::open_idx(storage::find_files({put_file("idx", input)})));
}

void read_token_files(const std::vector<std::string>& paths, const TokenOptions& options) {
  storage::Indexes indexes;
  read_some(
      *formats::open_tokens(storage::find_files(paths), options, indexes, /*warns=*/false).source);
}

/// A file that starts with a NUL is given a dtype, and any other must have a header.
void token_file(std::string_view input) {
  TokenOptions options{.length = 2};
  if (input.starts_with('\0')) options.dtype = DType::kUInt16;
  read_token_files({put_file("tokens.bin", input)}, options);
}

/// The .bin gets the size that the index asks for, unless that is large.
void megatron_index(std::string_view input) {
  const std::string path = put_file("megatron.idx", input);
  const auto index = formats::MegatronIndex::open(storage::find_files({path}), 0);
  const std::string tokens(index ? std::min(index->data_bytes(), 64 * kKiB) : 0, '\1');
  read_token_files({put_file("megatron.bin", tokens), path}, {});
}

void exif(std::string_view input) {
  const int orientation = image::read_orientation(cell_of(input));
  require(orientation >= 1 && orientation <= 8, "an orientation is from 1 to 8");
}

void tensor_metadata(std::string_view input) {
  for (const int64_t extent : formats::tensor_shape(input).value_or(std::vector<int64_t>())) {
    require(extent >= formats::kAnyLength, "an extent is a length");
  }
}

void cursor(std::string_view input) {
  const std::string text = Cursor::from_json(input).to_json();
  require(Cursor::from_json(text).to_json() == text, "a cursor is written as it is read");
}

/// A journal, a NUL, and its first trial's. The report reads all that they hold.
void journal(std::string_view input) {
  const auto [own, trials] = split(input);
  put_file("run/trials/000000/journal/000000.jsonl", trials);
  const std::filesystem::path file = put_file("run/journal/000000.jsonl", own);
  const std::string page = report_page(file.parent_path().parent_path());
  require(page.find("<script") == std::string::npos, "text stays text");
  require(page.find("nan\" cy=") == std::string::npos && page.find("nan\" r=") == std::string::npos,
          "every dot has a place");
}

/// A whole manifest, or content that is given its checksum.
void manifest(std::string_view input) {
  std::string text(input);
  const train::Json json =
      train::Json::parse(nests_too_deep(text) ? "" : text, nullptr, /*allow_exceptions=*/false);
  if (json.contains("state")) {
    text = train::dump({{"version", 1},
                        {"checksum", Fingerprint().add(train::dump(json)).hex()},
                        {"content", json}});
  }
  const train::Checkpoint checkpoint = train::Checkpoint::from_json("name", text);
  for (const auto& [name, stored] : checkpoint.files) {
    const std::string path = (std::filesystem::path("/run") / name).lexically_normal();
    require(path.starts_with("/run/"), "a file lies within its folder");
  }
  std::ignore = checkpoint.to_json();
}

void state_archive(std::string_view input) {
  SavedBuffer file;
  file.info.size = std::ssize(input);
  file.data = train::allocate_state_memory(file.info.size);
  std::ranges::copy(std::as_bytes(std::span(input)), file.data.get());
  for (const SavedBuffer& record : train::split_archive(file)) {
    const auto start = record.data.get() - file.data.get();
    require(start >= 0 && start + record.info.size <= file.info.size, "a record lies in its file");
  }
}

}  // namespace

const std::map<std::string, Harness>& harnesses() {
  static const std::map<std::string, Harness> all = {{"arrow_ipc", arrow_ipc},
                                                     {"csv", csv_file},
                                                     {"cursor", cursor},
                                                     {"exif", exif},
                                                     {"idx", idx},
                                                     {"image", image_file},
                                                     {"journal", journal},
                                                     {"json", json_file},
                                                     {"manifest", manifest},
                                                     {"mds", mds},
                                                     {"megatron_index", megatron_index},
                                                     {"parquet_chunk", parquet_chunk},
                                                     {"parquet_levels", parquet_levels},
                                                     {"parquet_nesting", parquet_nesting},
                                                     {"parquet_rle", parquet_rle},
                                                     {"snappy", snappy_block},
                                                     {"state_archive", state_archive},
                                                     {"tar", tar},
                                                     {"tensor_metadata", tensor_metadata},
                                                     {"text_cell", text_cell},
                                                     {"text_records", text_records},
                                                     {"token_file", token_file}};
  return all;
}

}  // namespace headrace::fuzz
