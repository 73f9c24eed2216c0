#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "dataset/logical/op_table.h"
#include "dataset/logical/plan_json.h"
#include "dataset/plan.h"
#include "headrace/dataset.h"

// A reader or a verb is a struct of its arguments, with a method `apply(Plan&)`. HEADRACE_FIELDS
// and HEADRACE_OP follow it. The struct may also have:
//
// - `files`, the `storage::FileListPtr` that pins a reader's files;
// - `void apply_edit(const ReaderEdit&)`, if it holds other plans or arrays;
// - `void check_storable() const`, which throws if the arguments cannot leave this process;
// - `static FileFormat format()`, by which `detect_format` knows a reader's files.
namespace headrace::dataset {

template <typename T>
class OpOf : public Op {
 public:
  explicit OpOf(T call) : call_(std::move(call)) {}

  static OpType type() {
    OpType type{kStructName<T>, [](const Json& arguments) -> OpPtr {
                  return std::make_shared<OpOf>(from_json<T>(arguments));
                }};
    if constexpr (requires { T::format(); }) type.format = &T::format;
    return type;
  }

  [[nodiscard]] std::string_view name() const override { return kStructName<T>; }

  [[nodiscard]] Json arguments() const override {
    if constexpr (requires { call_.check_storable(); }) call_.check_storable();
    return to_json(call_);
  }

  OpPtr apply(Plan& plan) const override {
    T call = call_;
    call.apply(plan);
    return std::make_shared<OpOf>(std::move(call));
  }

  [[nodiscard]] OpPtr edited(const ReaderEdit& edit) const override {
    T call = call_;
    if constexpr (requires { call.files; }) {
      if (edit.files) call.files = edit.files(call.files);
    }
    if constexpr (requires { call.apply_edit(edit); }) call.apply_edit(edit);
    return std::make_shared<OpOf>(std::move(call));
  }

 private:
  T call_;
};

template <typename Reader>
Dataset read_with(Reader reader) {
  return open_dataset(OpOf<Reader>(std::move(reader)));
}

template <typename Verb>
Dataset extend_with(const Dataset& dataset, Verb verb) {
  return extend_dataset(dataset, OpOf<Verb>(std::move(verb)));
}

}  // namespace headrace::dataset

// NOLINTBEGIN(bugprone-macro-parentheses)
#define HEADRACE_OP(Type)                                                                 \
  static_assert(std::ranges::count(kOpNames, #Type) == 1, "add " #Type " to op_table.h"); \
  OpType op_type(const Type* /*type*/) {                                                  \
    return OpOf<Type>::type();                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
