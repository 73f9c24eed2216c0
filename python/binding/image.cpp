#include "headrace/image.h"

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
}

}  // namespace headrace::python
