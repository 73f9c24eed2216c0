#pragma once

#include <string_view>
#include <tuple>

namespace headrace {

/// One data member of a struct, with its name.
template <typename Struct, typename T>
struct NamedMember {
  std::string_view name;
  T Struct::* pointer;
};
template <typename Struct, typename T>
NamedMember(const char*, T Struct::*) -> NamedMember<Struct, T>;

/// What `HEADRACE_FIELDS` knows of a struct.
template <typename... Members>
struct FieldList {
  std::string_view struct_name;
  std::tuple<Members...> members;
};
template <typename... Members>
FieldList(const char*, std::tuple<Members...>) -> FieldList<Members...>;

template <typename T>
concept HasFields = requires(const T* type) { field_list_of(type); };

/// Calls `visit(member)` with each `NamedMember` of `T`, in the order of `HEADRACE_FIELDS`.
template <HasFields T, typename Visit>
void for_each_member(const Visit& visit) {
  std::apply([&](const auto&... member) { (visit(member), ...); },
             field_list_of(static_cast<const T*>(nullptr)).members);
}

/// The struct's name, as it was given to `HEADRACE_FIELDS`.
template <HasFields T>
inline constexpr std::string_view kStructName =
    field_list_of(static_cast<const T*>(nullptr)).struct_name;

}  // namespace headrace

/// Lists the members of a struct, below it and in its namespace. Messages between processes, stored
/// plans and Python's arguments all follow from this one list, so the names of a stored struct's
/// members are part of its format. A list that leaves out a member does not compile.
#define HEADRACE_FIELDS(Type, ...)                                                           \
  [[maybe_unused]] constexpr auto field_list_of(const Type* /*type*/) {                      \
    using Self [[maybe_unused]] = Type;                                                      \
    __VA_OPT__(static_cast<void>([](const Self& headrace_value) {                            \
                 [[maybe_unused]] const auto& [__VA_ARGS__] = headrace_value;                \
               });)                                                                          \
    return ::headrace::FieldList{                                                            \
        #Type, std::make_tuple(__VA_OPT__(HEADRACE_RESCAN(HEADRACE_MEMBERS(__VA_ARGS__))))}; \
  }

// The preprocessor has no loop. Each scan expands one more member, and there are over 32 scans.
#define HEADRACE_MEMBERS(first, ...)            \
  ::headrace::NamedMember(#first, &Self::first) \
      __VA_OPT__(, HEADRACE_MEMBERS_AGAIN HEADRACE_PARENTHESES(__VA_ARGS__))
#define HEADRACE_MEMBERS_AGAIN() HEADRACE_MEMBERS
#define HEADRACE_PARENTHESES ()
#define HEADRACE_RESCAN(...) HEADRACE_RESCAN_2(HEADRACE_RESCAN_2(HEADRACE_RESCAN_2(__VA_ARGS__)))
#define HEADRACE_RESCAN_2(...) HEADRACE_RESCAN_1(HEADRACE_RESCAN_1(HEADRACE_RESCAN_1(__VA_ARGS__)))
#define HEADRACE_RESCAN_1(...) HEADRACE_SCAN(HEADRACE_SCAN(HEADRACE_SCAN(__VA_ARGS__)))
#define HEADRACE_SCAN(...) __VA_ARGS__
