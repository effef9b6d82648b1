#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace foretune {

/// Points in host memory, as x, y and z.
struct PointCloud {
  std::vector<std::array<float, 3>> points;

  /// Reads PLY, as text or binary; KITTI's .bin, with four floats a point; .f32, with three; or else lines that start
  /// with x, y and z. Throws InputError, naming the place, also for a coordinate that is not finite.
  static PointCloud read(const std::filesystem::path& file);
  /// `origin` is the file's name, which tells the raw formats apart.
  static PointCloud parse(std::string_view bytes, const std::string& origin);

  friend bool operator==(const PointCloud&, const PointCloud&) = default;
};

}  // namespace foretune
