#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <csignal>
#include <cstdlib>

#include "bindings.h"
#include "gil.h"
#include "headrace/adapter/calling_thread.h"
#include "headrace/adapter/fork_server.h"
#include "headrace/adapter/worker.h"
#include "headrace/batch_stream.h"
#include "long_call.h"
#include "state_buffers.h"
#include "typed_batch.h"

namespace headrace::python {
namespace {

using OptionalBytes = nb::typed<nb::object, std::optional<nb::bytes>>;

struct StreamHandle {
  StreamHandle(const Loader& loader, bool same_in_all_trials)
      : stream(batches_of(loader, same_in_all_trials)) {}
  std::shared_ptr<BatchStream> stream;
};

/// Runs `call` with the GIL, and hands its Python exception to the native worker.
void translate(const nb::handle worker, const std::function<void()>& call) {
  const Gil gil;
  try {
    call();
  } catch (const nb::python_error& error) {
    const nb::object failure = worker.attr("describe")(exception_of(error));
    if (failure.is_none()) throw Regroup();
    throw FunctionError(nb::cast<std::string>(failure[0]),
                        from_bytes(nb::cast<nb::bytes>(failure[1])), nb::cast<bool>(failure[2]),
                        nb::cast<bool>(worker.attr("has_lost_device")(exception_of(error))));
  }
}

/// The Python worker owns the control group, so that the returned function holds no Python
/// reference.
AllGather connect(nb::handle worker, const std::shared_ptr<GroupStore>& store) {
  translate(worker, [&] { worker.attr("connect")(store); });
  return [worker](std::string_view bytes) {
    std::vector<std::string> all;
    translate(worker, [&] {
      for (const nb::handle part : worker.attr("all_gather")(to_bytes(bytes)))
        all.push_back(from_bytes(nb::cast<nb::bytes>(part)));
    });
    return all;
  };
}

WorkerProgram program_of(nb::handle worker) {
  return {.prepare =
              [worker](const std::string& bytes, std::optional<int64_t> gpu) {
                translate(worker, [&] {
                  // PyTorch counts GPUs by Python's copy of the environment.
                  if (const char* const devices = std::getenv("CUDA_VISIBLE_DEVICES")) {
                    nb::module_::import_("os").attr("environ")["CUDA_VISIBLE_DEVICES"] = devices;
                  }
                  worker.attr("prepare")(to_bytes(bytes), gpu);
                });
              },
          .enter =
              [worker](const std::shared_ptr<Context>& context) {
                std::string value;
                translate(worker, [&] {
                  value = from_bytes(nb::cast<nb::bytes>(worker.attr("enter")(context)));
                });
                return value;
              },
          .leave = [worker] { translate(worker, [&] { worker.attr("leave")(); }); },
          .connect =
              [worker](const std::shared_ptr<GroupStore>& store) { return connect(worker, store); },
          .key =
              [worker] {
                std::string key;
                translate(worker, [&] { key = nb::cast<std::string>(worker.attr("key")()); });
                return key;
              },
          .broadcast =
              [worker](const std::vector<int64_t>& ranks, const std::vector<SavedBuffer>& buffers) {
                translate(worker, [&] {
                  nb::list arrays;
                  for (const SavedBuffer& buffer : buffers) arrays.append(array_of(buffer));
                  worker.attr("broadcast")(ranks, arrays);
                });
              },
          .all_to_all =
              [worker](const SavedBuffer& sent, const std::vector<int64_t>& sent_sizes,
                       const SavedBuffer& received, const std::vector<int64_t>& sizes) {
                translate(worker, [&] {
                  worker.attr("all_to_all")(array_of(sent), sent_sizes, array_of(received), sizes);
                });
              },
          .ranks_per_slice =
              [worker] {
                const Gil gil;
                return nb::cast<int64_t>(worker.attr("ranks_per_slice"));
              }};
}

/// The worker interrupts its function with a signal, since another thread may hold the GIL.
void run_python_worker(int descriptor, nb::handle worker, int interrupt_signal) {
  WorkerProgram program = program_of(worker);
  program.interrupt = [=, thread = pthread_self()] { pthread_kill(thread, interrupt_signal); };
  const NoGil released;
  run_worker(descriptor, program);
}

template <typename T>
using FlatArray = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void all_gather_in_place(Context& context, const FlatArray<uint8_t>& values) {
  const NoGil released;
  context.all_gather_in_place(std::as_writable_bytes(std::span(values.data(), values.size())));
}

template <typename T>
void reduce_scatter(Context& context, const FlatArray<T>& values, const FlatArray<T>& sums) {
  const NoGil released;
  context.reduce_scatter(std::span<const T>(values.data(), values.size()),
                         std::span(sums.data(), sums.size()));
}

template <typename T>
void start_all_reduce(Context& context, const FlatArray<T>& values) {
  context.start_all_reduce(std::span(values.data(), values.size()));
}

/// Binds the methods that `Context` and `GroupStore` have in common.
template <typename Peers>
void bind_store_calls(nb::class_<Peers>& type) {
  using Released = nb::call_guard<NoGil>;
  type.def_prop_ro("rank", &Peers::rank)
      .def_prop_ro("world_size", &Peers::world_size)
      .def("wait_for",
           [](Peers& self, const nb::callable& done) {
             const NoGil released;
             self.wait_for([&] {
               const Gil gil;
               return nb::cast<bool>(done());
             });
           })
      .def("set",
           [](Peers& self, const std::string& key, const nb::bytes& value) {
             const std::string bytes = from_bytes(value);
             const NoGil released;
             self.set(key, bytes);
           })
      .def("get",
           [](Peers& self, const std::string& key, bool wait) -> OptionalBytes {
             const auto value = quiet_call([&] { return self.get(key, wait); });
             return optional_bytes(value);
           })
      .def("add", &Peers::add, Released());
}

void bind_collectives(nb::class_<Context>& type) {
  using Released = nb::call_guard<NoGil>;
  type.def("gather",
           [](Context& self, const nb::bytes& value) {
             const std::string bytes = from_bytes(value);
             nb::list all;
             for (const std::string& part : long_call([&] { return self.gather(bytes); })) {
               all.append(to_bytes(part));
             }
             return all;
           })
      .def("barrier", &Context::barrier, Released())
      .def("start_all_reduce", &start_all_reduce<float>, nb::arg().noconvert())
      .def("start_all_reduce", &start_all_reduce<double>, nb::arg().noconvert())
      .def("all_gather_in_place", &all_gather_in_place, nb::arg().noconvert())
      .def("reduce_scatter", &reduce_scatter<float>, nb::arg().noconvert(), nb::arg().noconvert())
      .def("reduce_scatter", &reduce_scatter<double>, nb::arg().noconvert(), nb::arg().noconvert())
      .def("finish_all_reduces", &Context::finish_all_reduces, Released());
}

void bind_context(nb::module_& module) {
  using Released = nb::call_guard<NoGil>;
  module.attr("BY_HAND") = kByHand;
  module.attr("BY_COUNT") = kByCount;
  nb::class_<Context> type(module, "Context");
  type.def_prop_ro("local_rank", &Context::local_rank)
      .def_prop_ro("local_world_size", &Context::local_world_size)
      .def_prop_ro("ranks_per_slice", &Context::ranks_per_slice)
      .def_prop_ro("shard_size", &Context::shard_size)
      .def_prop_ro("batch_is_empty", &Context::batch_is_empty)
      .def("keep_ranks_in_step", &Context::keep_ranks_in_step)
      .def_prop_ro("threads", &Context::threads)
      .def_prop_ro("gpu", &Context::gpu)
      .def_prop_ro("backend", &Context::backend)
      .def_prop_ro("epoch", &Context::epoch)
      .def_prop_ro("steps", &Context::steps)
      .def_prop_ro("batch_step", &Context::batch_step)
      .def_prop_ro("rows", &Context::rows)
      .def_prop_ro("resumed", &Context::resumed)
      .def_prop_ro("run_id", [](const Context& self) { return to_text(self.run_id()); })
      .def_prop_ro("saves_frozen", &Context::saves_frozen)
      .def("buffer_for_rebuild",
           [](const Context& self, const std::string& name) -> OptionalBytes {
             return optional_bytes(self.buffer_for_rebuild(name));
           })
      .def_prop_ro(
          "checkpoint",
          [](const Context& self) -> OptionalBytes { return optional_bytes(self.checkpoint()); })
      .def(
          "attach",
          [](Context& self, const std::shared_ptr<Trainable>& trainable, uint64_t seed) {
            self.attach(trainable, seed);
          },
          Released())
      .def("next_epoch", &Context::next_epoch, Released())
      .def("leave_epochs", &Context::leave_epochs)
      .def(
          "use",
          [](Context& self, const std::string& name, const StreamHandle& handle) {
            self.use(name, handle.stream);
          },
          Released())
      .def("begin_pass", &Context::begin_pass, nb::arg(), nb::arg() = nb::none(), Released())
      .def("begin_batches", &Context::begin_batches, nb::arg(), nb::arg().none(),
           nb::arg() = nb::none(), Released())
      .def("weigh", &Context::weigh)
      .def("recover_by_epochs", [](Context& self) { self.redo(Redo::kEpochs); })
      .def("redo_last_step", [](Context& self) { self.redo(Redo::kLastStep); })
      .def("redo_last_epoch", [](Context& self) { self.redo(Redo::kLastEpoch); })
      .def("next",
           [](Context& self, int64_t pass) -> OptionalBatch {
             return to_python(long_call([&] { return self.next(pass); }));
           })
      .def("leave_pass", &Context::leave_pass)
      .def("note_gradient", &Context::note_gradient)
      .def("note_discard", &Context::note_discard)
      .def("broken", &Context::broken)
      .def(
          "sync_gradients",
          [](Context& self, std::optional<int64_t> rows) {
            run_without_gil([&] { self.sync_gradients(rows); });
          },
          nb::arg().none())
      .def("commit", [](Context& self) { run_without_gil([&] { self.commit(); }); })
      .def("log", &Context::log)
      .def("log_later", &Context::log_later)
      .def("warn", &Context::warn)
      .def(
          "report",
          [](Context& self, const nb::dict& values, bool save,
             const std::optional<nb::bytes>& folder) {
            const Metrics metrics = to_metrics(values);
            const auto path = folder ? std::optional(from_bytes(*folder)) : std::nullopt;
            run_without_gil([&] { self.report(metrics, save, path); });
          },
          nb::arg(), nb::arg(), nb::arg().none());
  bind_collectives(type);
  bind_store_calls(type);
}

}  // namespace

void bind_worker(nb::module_& module) {
  bind_trainable(module);
  nb::class_<StreamHandle>(module, "BatchStream").def(nb::init<const Loader&, bool>());
  bind_context(module);
  nb::class_<GroupStore> store(module, "GroupStore");
  bind_store_calls(store);
  module.def("serve_forks", [](const nb::callable& fork) {
    return ForkServer::serve([&] { return nb::cast<int64_t>(fork()); });
  });
  module.def("run_worker", &run_python_worker);
  nb::class_<CallingThread>(module, "CallingThread")
      .def(nb::init<>())
      .def("serve", [](CallingThread& self, nb::handle worker) {
        run_quietly([&] { self.serve(program_of(worker)); });
      });
}

}  // namespace headrace::python
