#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <concepts>
#include <functional>
#include <limits>
#include <map>
#include <type_traits>
#include <utility>

#include "bindings.h"
#include "headrace/cursor.h"
#include "headrace/fields.h"
#include "headrace/storage_options.h"

namespace headrace::python {

/// Describes a field of an option struct whose name and type do not say how Python passes it.
struct Keyword {
  std::string field;
  std::string name = field;  ///< The keyword argument, which error messages quote.
  bool is_path = false;      ///< Whether a string field takes a path rather than text.
};

/// Calls a function of `headrace._arguments`, which raises an ArgumentError for a bad value.
nb::object check_argument(const char* check, const Keyword& keyword, const auto&... arguments) {
  return nb::module_::import_("headrace._arguments").attr(check)(keyword.name, arguments...);
}

// Each overload checks a Python value, and stores it in a field of one type.

inline void assign(bool& field, const Keyword& /*keyword*/, nb::handle value) {
  const int truth = PyObject_IsTrue(value.ptr());
  if (truth < 0) throw nb::python_error();
  field = truth != 0;
}

inline void assign(int64_t& field, const Keyword& keyword, nb::handle value) {
  field = nb::cast<int64_t>(check_argument("whole", keyword, value));
}

/// An unsigned field is a seed. A negative seed wraps around, as in `torch.manual_seed`.
inline void assign(uint64_t& field, const Keyword& keyword, nb::handle value) {
  const nb::object number =
      check_argument("whole", keyword, value, std::numeric_limits<int64_t>::min(),
                     std::numeric_limits<uint64_t>::max());
  field = PyLong_AsUnsignedLongLongMask(number.ptr());
}

inline void assign(double& field, const Keyword& keyword, nb::handle value) {
  field = nb::cast<double>(check_argument("real", keyword, value));
}

inline void assign(std::string& field, const Keyword& keyword, nb::handle value) {
  const nb::object bytes = keyword.is_path
                               ? check_argument("path", keyword, value)
                               : check_argument("text", keyword, value).attr("encode")();
  field = from_bytes(nb::cast<nb::bytes>(bytes));
}

/// The choices are the names that `nb::enum_` was given.
template <typename Enum>
  requires std::is_enum_v<Enum>
void assign(Enum& field, const Keyword& keyword, nb::handle value) {
  const nb::object choices = nb::cast(Enum{}).type().attr("__members__");
  field = nb::cast<Enum>(check_argument("choice", keyword, value, choices));
}

inline void assign(Shuffle& field, const Keyword& /*keyword*/, nb::handle value) {
  field = parse_shuffle(nb::cast<std::string>(nb::str(value)));
}

/// The value is what `headrace._storage.flatten_options` returns.
inline void assign(StorageOptions& field, const Keyword& /*keyword*/, nb::handle value) {
  field = StorageOptions::parse(nb::cast<std::vector<std::pair<std::string, std::string>>>(value));
}

template <typename T>
void assign(std::optional<T>& field, const Keyword& keyword, nb::handle value) {
  T checked{};
  assign(checked, keyword, value);
  field = std::move(checked);
}

template <typename T>
concept Assignable =
    requires(T& field, const Keyword& keyword) { assign(field, keyword, nb::handle()); };

/// Makes a field readable from Python. Shuffles and storage options have no Python type.
template <typename Options, typename T>
void bind_getter(nb::class_<Options>& type, const Keyword& keyword, T Options::* field) {
  if constexpr (!std::same_as<T, Shuffle> && !std::same_as<T, StorageOptions>) {
    type.def_ro(keyword.name.c_str(), field);
  }
}

/// Binds an option struct from its `HEADRACE_FIELDS`. In Python, `set(name, value)` checks a value
/// by the type of its field, and raises KeyError for an unknown name. A field that has no overload
/// of `assign`, such as a callback, is left out.
template <HasFields Options>
nb::class_<Options> bind_option_struct(nb::module_& module, const char* name,
                                       const std::vector<Keyword>& special) {
  nb::class_<Options> type(module, name);
  std::map<std::string, std::function<void(Options&, nb::handle)>> setters;
  for_each_member<Options>([&]<typename T>(const NamedMember<Options, T>& member) {
    if constexpr (Assignable<T>) {
      const auto found = std::ranges::find(special, member.name, &Keyword::field);
      const Keyword keyword = found == special.end() ? Keyword{std::string(member.name)} : *found;
      setters[keyword.name] = [keyword, field = member.pointer](Options& self, nb::handle value) {
        assign(self.*field, keyword, value);
      };
      bind_getter(type, keyword, member.pointer);
    }
  });
  const auto set = [setters](Options& self, const std::string& keyword, nb::handle value) {
    const auto setter = setters.find(keyword);
    if (setter == setters.end()) throw nb::key_error(keyword.c_str());
    setter->second(self, value);
  };
  type.def(nb::init<>()).def("set", set, nb::arg("name"), nb::arg("value").none());
  return type;
}

}  // namespace headrace::python
