#pragma once

#include <array>
#include <span>
#include <string_view>

#include "dataset/logical/op.h"

// Every reader and every verb. A stored plan holds an op's place in its list, so a new one goes at
// the end.

#define HEADRACE_READERS(X) \
  X(ReadParquet)            \
  X(ReadImages)             \
  X(ReadIdx)                \
  X(ReadMds)                \
  X(ReadWebDataset)         \
  X(FromArrow)              \
  X(FromArrays)             \
  X(Concat)                 \
  X(ReadCsv)                \
  X(ReadJson)               \
  X(ReadText)               \
  X(ReadLakeTable)          \
  X(SampleIndices)          \
  X(ReadArrow)              \
  X(ReadFiles)              \
  X(Mix)                    \
  X(ReadTokens)

#define HEADRACE_VERBS(X) \
  X(Select)               \
  X(Stack)                \
  X(Cast)                 \
  X(DecodeImage)          \
  X(Cache)                \
  X(Repeat)               \
  X(Limit)                \
  X(FillNull)             \
  X(Pad)                  \
  X(Lookup)               \
  X(Hash)                 \
  X(Split)                \
  X(Map)                  \
  X(Rename)               \
  X(Filter)               \
  X(Scale)                \
  X(Log1p)                \
  X(LoadFiles)            \
  X(Tokenize)             \
  X(Balance)              \
  X(PadToLongest)         \
  X(AddMask)              \
  X(Pack)

namespace headrace::dataset {

struct FileFormat;

struct OpType {
  std::string_view name;
  OpPtr (*parse)(const Json& arguments);
  FileFormat (*format)();  ///< Null unless it is a reader that `detect_format` can choose.
};

// HEADRACE_OP defines each of these functions, in the op's own file.
#define HEADRACE_DECLARE_OP(Type) \
  struct Type;                    \
  OpType op_type(const Type* /*type*/);  // NOLINT(bugprone-macro-parentheses)
HEADRACE_READERS(HEADRACE_DECLARE_OP)
HEADRACE_VERBS(HEADRACE_DECLARE_OP)

#define HEADRACE_OP_NAME(Type) std::string_view(#Type),
inline constexpr std::array kOpNames = {HEADRACE_READERS(HEADRACE_OP_NAME)
                                            HEADRACE_VERBS(HEADRACE_OP_NAME)};

std::span<const OpType> reader_types();
std::span<const OpType> verb_types();

}  // namespace headrace::dataset
