#include "nested.h"

#include <algorithm>

#include "arrays.h"
#include "headrace/error.h"
#include "headrace/nested_builder.h"
#include "plan_values.h"

namespace headrace::python {
namespace {

nb::object nested_array(const NestedToken& token) {
  const Buffer aligned = uninitialised(std::ssize(token.bytes));
  std::ranges::copy(token.bytes, aligned.data());
  return to_array(aligned, 1, token.array)[nb::int_(0)];
}

/// Returns an invalid object for the end of a list or a map.
nb::object nested_value(NestedReader& reader) {
  using enum NestedToken::Type;
  const NestedToken token = reader.next();
  if (token.type == kList) {
    nb::list items;
    while (!reader.at_end()) {
      const nb::object item = nested_value(reader);
      if (!item.is_valid()) break;
      items.append(item);
    }
    return items;
  }
  if (token.type == kMap) {
    nb::dict members;
    while (!reader.at_end()) {
      const nb::object key = nested_value(reader);
      if (!key.is_valid()) break;
      members[key] = nested_value(reader);
    }
    return members;
  }
  switch (token.type) {
    case kBool:
      return nb::bool_(token.integer != 0);
    case kInt:
      return nb::int_(token.integer);
    case kUInt:
      return nb::int_(static_cast<uint64_t>(token.integer));
    case kFloat:
      return nb::float_(token.number);
    case kString:
    case kBytes:
      return to_string(token.bytes, token.type == kString);
    case kArray:
      return nested_array(token);
    case kEnd:
      return {};
    default:
      return nb::none();
  }
}

/// Makes cells of Python's values. It knows the exact built-in types, and asks `simplify` about any
/// other value. That returns (None, a built-in value), or (an array's field, its bytes).
class NestedEncoder {
 public:
  nb::bytes encode(nb::handle value, nb::handle simplify) {
    simplify_ = simplify;
    try {
      add(value);
    } catch (...) {
      builder_.finish();
      throw;
    }
    const Column column = builder_.finish();
    return nb::bytes(column.cells.front().data(), column.cells.front().size());
  }

 private:
  using Type = NestedToken::Type;

  void add(nb::handle value) {
    if (add_builtin(value)) return;
    const nb::object simple = simplify_(value);
    if (simple[0].is_none()) {
      if (!add_builtin(simple[1])) throw Error("a nested value was not simplified");
      return;
    }
    const auto numbers = nb::cast<ArrayBytes>(simple[1]);
    builder_.add({.type = Type::kArray,
                  .bytes = std::as_bytes(std::span(numbers.data(), numbers.size())),
                  .array = to_field(simple[0])});
  }

  bool add_builtin(nb::handle value) {
    PyObject* const object = value.ptr();
    if (value.is_none()) {
      builder_.add({});
    } else if (Py_IS_TYPE(object, &PyLong_Type) != 0) {
      add_integer(value);
    } else if (Py_IS_TYPE(object, &PyFloat_Type) != 0) {
      builder_.add({.type = Type::kFloat, .number = PyFloat_AsDouble(object)});
    } else if (Py_IS_TYPE(object, &PyBool_Type) != 0) {
      builder_.add({.type = Type::kBool, .integer = PyObject_IsTrue(object)});
    } else if (Py_IS_TYPE(object, &PyUnicode_Type) != 0) {
      Py_ssize_t size = 0;
      const char* const text = PyUnicode_AsUTF8AndSize(object, &size);
      if (text == nullptr) throw nb::python_error();
      add_text(Type::kString, text, size);
    } else if (Py_IS_TYPE(object, &PyBytes_Type) != 0) {
      add_text(Type::kBytes, PyBytes_AsString(object), PyBytes_Size(object));
    } else if (Py_IS_TYPE(object, &PyList_Type) != 0 || Py_IS_TYPE(object, &PyTuple_Type) != 0) {
      add_list(value);
    } else if (Py_IS_TYPE(object, &PyDict_Type) != 0) {
      add_map(nb::borrow<nb::dict>(value));
    } else {
      return false;
    }
    return true;
  }

  void add_integer(nb::handle value) {
    if (int64_t number = 0; nb::try_cast(value, number)) {
      builder_.add({.type = Type::kInt, .integer = number});
    } else if (uint64_t large = 0; nb::try_cast(value, large)) {
      builder_.add({.type = Type::kUInt, .integer = static_cast<int64_t>(large)});
    } else {
      throw DataError("it holds an integer of over 64 bits");
    }
  }

  void add_text(Type type, const char* text, Py_ssize_t size) {
    builder_.add({.type = type, .bytes = std::as_bytes(std::span(text, size))});
  }

  void add_list(nb::handle items) {
    builder_.add({.type = Type::kList});
    for (const nb::handle item : items) add(item);
    builder_.add({.type = Type::kEnd});
  }

  void add_map(const nb::dict& members) {
    builder_.add({.type = Type::kMap});
    for (const auto [key, item] : members) {
      // It would come back as a list, which cannot be a key.
      if (nb::isinstance<nb::tuple>(key)) throw DataError("it holds a dict whose key is a tuple");
      add(key);
      add(item);
    }
    builder_.add({.type = Type::kEnd});
  }

  NestedBuilder builder_;
  nb::handle simplify_;
};

}  // namespace

nb::object nested_to_python(std::span<const std::byte> cell) {
  NestedReader reader(cell);
  return nested_value(reader);
}

void bind_nested(nb::module_& module) {
  nb::class_<NestedEncoder>(module, "NestedEncoder")
      .def(nb::init<>())
      .def("encode", &NestedEncoder::encode, nb::arg().none(), nb::arg());
}

}  // namespace headrace::python
