#include "bindings.h"
#include "headrace/context.h"
#include "headrace/error.h"
#include "headrace/job.h"

namespace headrace::python {
namespace {

template <typename E>
bool is(const Error& error) {
  return dynamic_cast<const E*>(&error) != nullptr;
}

const char* class_name(const Error& error) {
  if (is<ArgumentError>(error)) return "ArgumentError";
  if (is<DataError>(error)) return "DataError";
  if (is<CursorError>(error)) return "CursorError";
  if (is<BudgetError>(error)) return "BudgetError";
  if (is<StateError>(error)) return "StateError";
  if (is<NotFoundError>(error)) return "NotFoundError";
  if (is<IoError>(error)) return "IoError";
  return "Error";
}

}  // namespace

void bind_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Regroup&) {
      PyErr_SetNone(nb::module_::import_("headrace.errors").attr("Regroup").ptr());
    } catch (const TrainingError& error) {
      const nb::object type = nb::module_::import_("headrace.errors").attr("TrainingError");
      PyErr_SetObject(type.ptr(), type(to_text(error.what()), to_bytes(error.exception())).ptr());
    } catch (const Error& error) {
      const nb::object type = nb::module_::import_("headrace.errors").attr(class_name(error));
      PyErr_SetObject(type.ptr(), to_text(error.what()).ptr());
    }
  });
}

nb::object exception_of(const nb::python_error& error) {
  PyObject* type = nb::borrow(error.type()).release().ptr();
  PyObject* value = nb::borrow(error.value()).release().ptr();
  PyObject* traceback = error.traceback().release().ptr();
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return nb::steal(value);
}

}  // namespace headrace::python
