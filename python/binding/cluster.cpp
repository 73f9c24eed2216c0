#include "headrace/adapter/cluster.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "headrace/adapter/shuffle_host.h"
#include "long_call.h"

namespace headrace::python {
namespace {

/// Binds the methods that `NodeRelay` and `NodeLink` have in common.
template <typename End>
void bind_tunnel_end(nb::class_<End>& type) {
  type.def("give",
           [](End& self, const nb::bytes& bytes) {
             run_quietly([&] { self.give({bytes.c_str(), bytes.size()}); });
           })
      .def("take", [](End& self, double seconds) {
        return to_bytes(quiet_call([&] { return self.take(seconds); }));
      });
}

nb::tuple answer(ShuffleHost& host, const nb::bytes& request) {
  const ShuffleHost::Answer made =
      quiet_call([&] { return host.answer({request.c_str(), request.size()}); });
  const nb::capsule owner(new Buffer(made.body),
                          [](void* body) noexcept { delete static_cast<Buffer*>(body); });
  return nb::make_tuple(to_bytes(made.head),
                        nb::ndarray<nb::numpy, uint8_t>(
                            made.body.data(), {static_cast<size_t>(made.body.size())}, owner));
}

}  // namespace

void bind_cluster(nb::module_& module) {
  nb::class_<NodeRelay> relay(module, "NodeRelay");
  bind_tunnel_end(relay.def(nb::init<const ForkServer&>()));
  nb::class_<NodeLink> link(module, "NodeLink");
  bind_tunnel_end(link.def(nb::init<std::string, std::string>())
                      .def("overdue", &NodeLink::overdue)
                      .def("close", &NodeLink::close)
                      .def("closed", &NodeLink::closed));
  nb::class_<ClusterNode>(module, "ClusterNode")
      .def(nb::init<std::string, double, double, bool, double, double>());
  nb::class_<Cluster>(module, "Cluster")
      .def(nb::init<const FitOptions&, const std::vector<ClusterNode>&>())
      .def("options", &Cluster::options)
      .def("decide",
           [](const Cluster& self, const std::vector<ClusterNode>& nodes) {
             const Cluster::Orders orders = self.decide(nodes);
             return std::pair(orders.reserve, orders.release);
           })
      .def("placed", &Cluster::placed)
      .def("ready", &Cluster::ready)
      .def("lost", &Cluster::lost)
      .def("refuse", &Cluster::refuse)
      .def("fail", &Cluster::fail);
  module.attr("agent_socket_variable") = kAgentSocketVariable;
  nb::class_<ShuffleHost>(module, "ShuffleHost")
      .def(nb::init<std::string>())
      .def("answer", &answer)
      .def("forget",
           [](ShuffleHost& self, double seconds) { run_quietly([&] { self.forget(seconds); }); });
}

}  // namespace headrace::python
