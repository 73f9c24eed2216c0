#include "headrace/nested_builder.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/column/nested_writer.h"
#include "core/fail.h"
#include "core/limits.h"

namespace headrace {
namespace {

void write_nested_token(const NestedToken& token, NestedWriter writer) {
  using enum NestedToken::Type;
  switch (token.type) {
    case kNull:
      writer.null();
      break;
    case kBool:
      writer.boolean(token.integer != 0);
      break;
    case kInt:
      writer.integer(token.integer);
      break;
    case kUInt:
      writer.unsigned_integer(static_cast<uint64_t>(token.integer));
      break;
    case kFloat:
      writer.number(token.number);
      break;
    case kString:
      writer.string(token.text());
      break;
    case kBytes:
      writer.bytes(token.bytes);
      break;
    case kArray:
      std::ranges::copy(token.bytes, writer.array(token.array));
      break;
    case kList:
      writer.begin_list();
      break;
    case kMap:
      writer.begin_map();
      break;
    case kEnd:
      writer.end();
      break;
  }
}

}  // namespace

struct NestedBuilder::State {
  CellWriter cells{BufferPool(16 * kMiB)};
  int depth = 0;
};

NestedBuilder::NestedBuilder() : state_(std::make_unique<State>()) {}
NestedBuilder::~NestedBuilder() = default;

void NestedBuilder::add(const NestedToken& token) {
  using enum NestedToken::Type;
  const bool opens = token.type == kList || token.type == kMap;
  if (opens && state_->depth == kMaxNesting)
    fail<DataError>("it nests over the limit of {} levels, or holds itself", kMaxNesting);
  if (token.type == kEnd && state_->depth == 0) fail<ArgumentError>("no list or map is open");
  if (std::ssize(token.bytes) > kMaxRowBytes) fail<DataError>("it holds a value of over 2 GiB");
  if (token.type == kArray && std::ssize(token.bytes) != token.array.row_bytes()) {
    fail<ArgumentError>("an array of {} cannot have {} bytes", token.array.type_name(),
                        token.bytes.size());
  }
  write_nested_token(token, NestedWriter(state_->cells));
  if (opens) ++state_->depth;
  if (token.type == kEnd) --state_->depth;
  if (state_->depth == 0) state_->cells.close_cell();
}

Column NestedBuilder::finish() {
  state_->cells.empty_open_cell();
  state_->depth = 0;
  Column column;
  state_->cells.finish(column);
  return column;
}

}  // namespace headrace
