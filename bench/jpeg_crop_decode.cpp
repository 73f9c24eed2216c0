// The limit for a loader of JPEG photos: libjpeg-turbo decoding the training transform's crops from
// memory, with no reading, resizing or output.

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string_view>
#include <thread>
#include <vector>

// After <cstdio>, which it needs and does not include.
#include <jpeglib.h>

#include "core/random.h"

namespace {

using File = std::vector<unsigned char>;

struct Crop {
  JDIMENSION top;
  JDIMENSION left;
  JDIMENSION height;
  JDIMENSION width;
};

/// RandomResizedCrop with scale (0.05, 1) and ratio (0.75, 1.33).
Crop draw_crop(JDIMENSION height, JDIMENSION width, headrace::Random random) {
  constexpr double kLowRatio = 0.75;
  constexpr double kHighRatio = 1.33;
  const auto rounded = [](double length) { return static_cast<JDIMENSION>(std::lrint(length)); };
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double pixels = static_cast<double>(height) * width * random.uniform(0.05, 1.0);
    const double ratio = std::exp(random.uniform(std::log(kLowRatio), std::log(kHighRatio)));
    const JDIMENSION w = rounded(std::sqrt(pixels * ratio));
    const JDIMENSION h = rounded(std::sqrt(pixels / ratio));
    if (w > 0 && w <= width && h > 0 && h <= height) {
      const auto top = static_cast<JDIMENSION>(random.below(height - h + 1));
      return {top, static_cast<JDIMENSION>(random.below(width - w + 1)), h, w};
    }
  }
  const JDIMENSION h = std::min(height, rounded(width / kLowRatio));
  const JDIMENSION w = std::min(width, rounded(height * kHighRatio));
  return {(height - h) / 2, (width - w) / 2, h, w};
}

/// A damaged file ends the program with libjpeg's message.
void decode_crop(const File& file, headrace::Random random, jpeg_decompress_struct& info,
                 std::vector<unsigned char>& pixels) {
  jpeg_mem_src(&info, file.data(), file.size());
  jpeg_read_header(&info, TRUE);
  info.out_color_space = info.num_components == 4 ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(&info);
  Crop crop = draw_crop(info.output_height, info.output_width, random);
  jpeg_crop_scanline(&info, &crop.left, &crop.width);
  jpeg_skip_scanlines(&info, crop.top);

  // Rows are misaligned as in the library: libjpeg-turbo writes aligned ones past the cache.
  const size_t stride = ((size_t{crop.width} * info.output_components) + 31) / 32 * 32;
  pixels.resize(std::max(pixels.size(), (stride * crop.height) + 8));
  std::array<JSAMPROW, 16> rows{};
  for (JDIMENSION y = 0; y < crop.height;) {
    const auto count = std::min<JDIMENSION>(rows.size(), crop.height - y);
    for (JDIMENSION i = 0; i < count; ++i) rows[i] = &pixels[8 + ((y + i) * stride)];
    y += jpeg_read_scanlines(&info, rows.data(), count);
  }
  jpeg_abort_decompress(&info);
}

void decode_crops(const std::vector<File>& files, size_t images, std::atomic<size_t>& next) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct info{};
  info.err = jpeg_std_error(&errors);
  errors.emit_message = [](j_common_ptr, int) {};
  jpeg_create_decompress(&info);
  std::vector<unsigned char> pixels;
  for (size_t i = next++; i < images; i = next++) {
    decode_crop(files[i % files.size()], headrace::Random(headrace::make_key(i)), info, pixels);
  }
  jpeg_destroy_decompress(&info);
}

std::vector<File> load_jpegs(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::vector<fs::path> paths;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file()) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);

  std::vector<File> files;
  for (const fs::path& path : paths) {
    std::ifstream stream(path, std::ios::binary);
    if (stream.get() != 0xFF || stream.get() != 0xD8) continue;
    File& file = files.emplace_back(fs::file_size(path));
    stream.seekg(0).read(reinterpret_cast<char*>(file.data()), std::ssize(file));
  }
  return files;
}

/// Zero for anything but a whole number.
size_t parse_count(std::string_view text) {
  size_t count = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, count).ptr == end ? count : 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const size_t threads = argc == 4 ? parse_count(argv[2]) : 0;
  const size_t epochs = argc == 4 ? parse_count(argv[3]) : 0;
  if (threads == 0 || epochs == 0) {
    std::cerr << "usage: jpeg_crop_decode FOLDER THREADS EPOCHS\n";
    return 2;
  }
  const std::vector<File> files = load_jpegs(argv[1]);
  if (files.empty()) {
    std::cerr << "no JPEG files under " << argv[1] << '\n';
    return 1;
  }

  const size_t images = files.size() * epochs;
  std::atomic<size_t> next = 0;
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::jthread> pool(threads);
  for (auto& thread : pool) thread = std::jthread([&] { decode_crops(files, images, next); });
  pool.clear();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << R"({"images": )" << images << R"(, "seconds": )" << elapsed.count() << "}\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
