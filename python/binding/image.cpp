#include "headrace/image.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace headrace::python {

void bind_image(nb::module_& module) {
  using namespace image;  // NOLINT(google-build-using-namespace)
  nb::enum_<Interpolation>(module, "Interpolation")
      .value("bilinear", Interpolation::kBilinear)
      .value("bicubic", Interpolation::kBicubic)
      .value("nearest", Interpolation::kNearest)
      .value("nearest_exact", Interpolation::kNearestExact);
  nb::enum_<PaddingMode>(module, "PaddingMode")
      .value("constant", PaddingMode::kConstant)
      .value("edge", PaddingMode::kEdge)
      .value("reflect", PaddingMode::kReflect)
      .value("symmetric", PaddingMode::kSymmetric);

  using Bounds = std::array<double, 2>;
  nb::class_<Size>(module, "Size").def(nb::init<int, int>());
  nb::class_<Resize>(module, "Resize")
      .def(nb::init<std::optional<Size>, std::optional<int>, std::optional<int>, Interpolation>(),
           nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg());
  nb::class_<CenterCrop>(module, "CenterCrop").def(nb::init<Size>());
  nb::class_<RandomCrop>(module, "RandomCrop")
      .def(nb::init<Size, std::array<int, 4>, bool, std::array<uint8_t, 3>, PaddingMode>());
  nb::class_<RandomResizedCrop>(module, "RandomResizedCrop")
      .def(nb::init<Size, Bounds, Bounds, Interpolation>());
  nb::class_<RandomHorizontalFlip>(module, "RandomHorizontalFlip").def(nb::init<double>());
  nb::class_<Normalize>(module, "Normalize")
      .def(nb::init<std::vector<double>, std::vector<double>>());
}

}  // namespace headrace::python
