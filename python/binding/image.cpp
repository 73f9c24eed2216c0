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
  nb::enum_<ColorMode>(module, "ColorMode")
      .value("rgb", ColorMode::kRgb)
      .value("gray", ColorMode::kGray)
      .value("gray16", ColorMode::kGray16);
  nb::enum_<BoxFormat>(module, "BoxFormat")
      .value("xyxy", BoxFormat::kXyxy)
      .value("xywh", BoxFormat::kXywh)
      .value("cxcywh", BoxFormat::kCxcywh);
  nb::enum_<AutoAugmentPolicy>(module, "AutoAugmentPolicy")
      .value("imagenet", AutoAugmentPolicy::kImagenet)
      .value("cifar10", AutoAugmentPolicy::kCifar10)
      .value("svhn", AutoAugmentPolicy::kSvhn);
}

}  // namespace headrace::python
