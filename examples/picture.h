// Saves a matrix as a picture.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "weir/weir.h"

namespace picture {

/// Red for 1, white for 0 and blue for -1, along a new last axis.
inline weir::Array colours(const weir::Array& values) {
  const weir::Array level = weir::expand_dims(weir::clip(values, -1, 1), -1);
  const weir::Array full =
      weir::where(level > 0, weir::array({178, 24, 43}), weir::array({33, 102, 172}));
  return 255 + weir::abs(level) * (full - 255);
}

inline std::string big_endian(std::uint64_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

inline std::string png_chunk(const std::string& kind, const std::string& data) {
  const std::string body = kind + data;
  return big_endian(data.size()) + body +
         big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

/// Writes a PNG file with a pixel for each value from -1 to 1.
inline void save(const std::string& path, const weir::Array& values) {
  const std::int64_t rows = values.shape()[0], columns = values.shape()[1];
  // Each row starts with a zero, which says that it is not filtered.
  const auto bytes = weir::pad(weir::reshape(colours(values), {rows, -1}), {{0, 0}, {1, 0}})
                         .to_vector<std::uint8_t>();
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  const int status =
      compress(reinterpret_cast<Bytef*>(packed.data()), &size, bytes.data(), bytes.size());
  const std::string eight_bit_rgb{8, 2, 0, 0, 0};
  std::ofstream file(path, std::ios::binary);
  file << "\x89PNG\r\n\x1a\n"
       << png_chunk("IHDR", big_endian(columns) + big_endian(rows) + eight_bit_rgb)
       << png_chunk("IDAT", packed.substr(0, size)) << png_chunk("IEND", "") << std::flush;
  if (status != Z_OK || !file)
    throw std::runtime_error("the picture cannot be written to " + path + ".");
}

}  // namespace picture
