#include "headrace/trainable.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "bindings.h"
#include "gil.h"
#include "headrace/adapter/cuda_digests.h"
#include "headrace/adapter/heap.h"
#include "headrace/error.h"
#include "state_buffers.h"

namespace headrace::python {
namespace {

/// Forwards to the PyTorch adapter's `State`, `Gradients` and `Generators` objects.
class PythonTrainable : public Trainable {
 public:
  PythonTrainable(nb::object state, nb::object gradients, nb::object generators)
      : state_(std::move(state)),
        gradients_(std::move(gradients)),
        generators_(std::move(generators)) {}

  void snapshot() override { call(state_, "snapshot"); }
  void snapshot_to_save() override { call(state_, "snapshot_to_save"); }
  void snapshot_after_loops() override { call(state_, "snapshot_after_loops"); }
  bool intact() override { return ask<bool>(state_, "intact"); }
  uint64_t digest() override { return ask<uint64_t>(state_, "digest"); }
  std::string summary() override { return call(state_, "summary"); }
  std::string describe_drift(std::span<const std::string> summaries) override {
    return call(state_, "describe_drift", summaries);
  }
  std::string save() override { throw StateError("this state has named buffers"); }
  void load(std::string_view /*saved*/) override { save(); }
  [[nodiscard]] bool names_buffers() const override { return true; }
  std::vector<StateBuffer> save_state() override { return buffers_from("save"); }
  void load_state(std::span<const SavedBuffer> saved) override { call(state_, "load", saved); }
  std::vector<StateBuffer> rebuilt_buffers(std::span<const SavedBuffer> saved) override {
    return buffers_from("rebuilt_buffers", saved);
  }
  std::optional<std::string> shard_key() override {
    return ask<std::optional<std::string>>(state_, "shard_key");
  }
  std::vector<WantedPiece> wanted_pieces(std::span<const SavedBuffer> others) override {
    using Fields = std::tuple<std::string, Extents, Extents>;
    const Gil gil;
    std::vector<WantedPiece> wanted;
    for (const nb::handle item : state_.attr("wanted_pieces")(convert(others))) {
      auto [name, offsets, sizes] = nb::cast<Fields>(item);
      wanted.push_back({std::move(name), {std::move(offsets), std::move(sizes)}});
    }
    return wanted;
  }
  int64_t count_edits() override { return ask<int64_t>(state_, "count_edits"); }
  double device_load() override { return ask<double>(state_, "device_load"); }
  std::string save_buffers() override { return call(state_, "save_buffers"); }
  void load_buffers(std::string_view saved) override { call(state_, "load_buffers", saved); }
  bool has_more_buffers() override { return ask<bool>(state_, "has_more_buffers"); }
  bool buffers_changed() override { return ask<bool>(state_, "buffers_changed"); }

  void reseed(uint64_t seed) override { call(generators_, "reseed_torch", seed); }
  std::vector<GeneratorState> generator_states() override {
    using Pairs = std::vector<std::pair<uint64_t, bool>>;
    std::vector<GeneratorState> states;
    for (const auto& [hash, just_seeded] : ask<Pairs>(generators_, "states")) {
      states.push_back({hash, just_seeded});
    }
    return states;
  }
  void reseed_generators(std::span<const uint64_t> seeds) override {
    call(generators_, "reseed_others", seeds);
  }
  std::string save_generators() override { return call(generators_, "save"); }
  void load_generators(std::string_view saved) override { call(generators_, "load", saved); }

  void weigh(int64_t rows) override { set_weight(static_cast<double>(rows)); }
  std::string begin_sync(int64_t rows) override {
    return begin_weighted_sync(static_cast<double>(rows));
  }
  void end_sync(std::span<const std::string> notes, int64_t rows) override {
    end_weighted_sync(notes, static_cast<double>(rows));
  }
  void set_weight(double weight) override { call(gradients_, "set_weight", weight); }
  void correct_weight(double weight) override { call(gradients_, "correct_weight", weight); }
  std::string begin_weighted_sync(double weight) override {
    return call(gradients_, "begin_sync", weight);
  }
  void end_weighted_sync(std::span<const std::string> notes, double weight) override {
    call(gradients_, "end_sync", notes, weight);
  }
  bool one_mean() override { return ask<bool>(gradients_, "one_mean"); }
  void clear_gradients() override { call(gradients_, "clear"); }

 private:
  using Extents = std::vector<int64_t>;
  using PieceFields = std::tuple<Extents, Extents, Extents, std::string, int64_t, bool>;

  static std::optional<Piece> piece_of(const std::optional<PieceFields>& fields) {
    if (!fields) return std::nullopt;
    const auto& [shape, offsets, sizes, dtype, item_bytes, replicated] = *fields;
    return Piece{shape, {offsets, sizes}, dtype, item_bytes, replicated};
  }

  static nb::int_ convert(uint64_t number) { return nb::int_(number); }
  static nb::float_ convert(double number) { return nb::float_(number); }
  static nb::bytes convert(std::string_view bytes) { return to_bytes(bytes); }
  static nb::tuple convert(const SavedBuffer& buffer) {
    return nb::make_tuple(buffer.info.name, buffer.info.digest, array_of(buffer));
  }

  template <typename T>
  static nb::list convert(std::span<const T> items) {
    nb::list list;
    for (const T& item : items) list.append(convert(item));
    return list;
  }

  template <typename T>
  static T ask(const nb::object& object, const char* method) {
    const Gil gil;
    return nb::cast<T>(object.attr(method)());
  }

  /// Returns the method's bytes, or an empty string if it returns None.
  static std::string call(const nb::object& object, const char* method, const auto&... arguments) {
    const Gil gil;
    const nb::object result = object.attr(method)(convert(arguments)...);
    return result.is_none() ? std::string() : from_bytes(nb::cast<nb::bytes>(result));
  }

  /// The method returns a list of the adapter's `StateBuffer`s.
  std::vector<StateBuffer> buffers_from(const char* method, const auto&... arguments) const {
    using Read = std::function<void(int64_t, ByteArray)>;
    using Fields = std::tuple<std::string, int64_t, uint64_t, bool, Read,
                              std::optional<PieceFields>, std::vector<StatePath>>;
    const Gil gil;
    std::vector<StateBuffer> buffers;
    for (const nb::handle item : state_.attr(method)(convert(arguments)...)) {
      auto [name, size, digest, frozen, read, piece, paths] = nb::cast<Fields>(item);
      buffers.push_back({{std::move(name), size, digest, frozen, piece_of(piece), std::move(paths)},
                         [read = std::move(read)](int64_t offset, std::span<std::byte> out) {
                           const Gil held;
                           // The array borrows the memory, for the time of this call.
                           const std::shared_ptr<std::byte> data(std::shared_ptr<void>(),
                                                                 out.data());
                           read(offset, array_of({{.size = std::ssize(out)}, data}));
                         }});
    }
    return buffers;
  }

  nb::object state_;
  nb::object gradients_;
  nb::object generators_;
};

/// The caller keeps the memory alive.
std::vector<uint64_t> memory_digests(const std::vector<uintptr_t>& addresses,
                                     const std::vector<size_t>& sizes) {
  std::vector<uint64_t> digests;
  digests.reserve(addresses.size());
  for (size_t index = 0; index < addresses.size(); ++index) {
    const auto* const start = std::bit_cast<const std::byte*>(addresses[index]);
    digests.push_back(memory_digest({start, sizes.at(index)}));
  }
  return digests;
}

void cuda_digests(const std::vector<uint64_t>& addresses, const std::vector<uint64_t>& sizes,
                  uint64_t sums, uintptr_t stream) {
  std::vector<DeviceBytes> pieces;
  pieces.reserve(addresses.size());
  for (size_t index = 0; index < addresses.size(); ++index) {
    pieces.push_back({addresses[index], sizes.at(index)});
  }
  // A launch blocks while the stream's queue is full, and another thread may have to abort NCCL.
  const NoGil released;
  add_cuda_digests(pieces, sums, std::bit_cast<void*>(stream));
}

}  // namespace

void bind_trainable(nb::module_& module) {
  const nb::class_<Trainable> base(module, "Trainable");
  nb::class_<PythonTrainable, Trainable>(module, "PythonTrainable")
      .def(nb::init<nb::object, nb::object, nb::object>());
  module.def("memory_digests", &memory_digests);
  module.def("add_cuda_digests", &cuda_digests);
  module.def("keep_freed_memory", &keep_freed_memory);
  module.def("stable_hash", [](const ByteArray& bytes) {
    return stable_hash(std::as_bytes(std::span(bytes.data(), bytes.size())));
  });
}

}  // namespace headrace::python
