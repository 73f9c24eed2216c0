#include "core/require.h"
#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "formats/tokens/token_search.h"
#include "formats/tokens/token_source.h"

namespace headrace::dataset {

struct ReadTokens {
  std::vector<std::string> paths;
  TokenOptions options;
  storage::FileListPtr files;
  std::optional<TokenCounts> packing;  ///< For `Dataset::packing`.

  void apply(Plan& plan) {
    if (options.dtype && (options.dtype == DType::kBool || options.dtype >= DType::kFloat16))
      fail<ArgumentError>("tokens are integers, so dtype cannot be {}", name_of(*options.dtype));
    require_at_least("overlap", options.overlap, 0);
    if (options.overlap > 0 && !options.length) fail<ArgumentError>("overlap needs a length");
    if (options.length && options.separator) {
      fail<ArgumentError>(
          "read_tokens takes a length or a separator, not both; for rows that know their "
          "documents, pass the separator and then call pack('input_ids', {})",
          *options.length);
    }
    const auto [source, counts] = formats::open_tokens(
        reader_files(plan, paths, files, options.storage, formats::find_token_files), options,
        plan.indexes, /*warns=*/!plan.replaying);
    plan.set_source(source);
    packing = counts;
  }
};
HEADRACE_FIELDS(ReadTokens, paths, options, files, packing)
HEADRACE_OP(ReadTokens)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_tokens(const std::vector<std::string>& paths, const TokenOptions& options) {
  return dataset::read_with(dataset::ReadTokens{paths, options});
}

}  // namespace headrace
