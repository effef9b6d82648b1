#include "foretune/point_cloud.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "foretune/error.hpp"
#include "kernels/launch/elements.hpp"
#include "kernels/sparse/number_lines.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"
#include "predictor/toml/unicode.hpp"

namespace foretune {
namespace {

constexpr std::uint64_t max_cloud_file_bytes = std::uint64_t{1} << 30;
constexpr std::size_t max_ply_header_bytes = 1 << 20;

struct PlyElement {
  std::string name;
  std::uint64_t count = 0;
  std::vector<std::string> properties = {};
  std::vector<ElementType> types = {};
  bool has_list = false;

  std::size_t bytes_before(std::size_t property) const {
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < property; ++i) bytes += size_of(types[i]);
    return bytes;
  }
};

struct PlyHeader {
  std::string format;
  std::vector<PlyElement> elements;
  std::size_t bytes = 0;
};

ElementType ply_type(const std::string& name) {
  using enum ElementType;
  static const std::map<std::string, ElementType> types = {
      {"char", int8},   {"uchar", uint8}, {"short", int16}, {"ushort", uint16}, {"int", int32},
      {"uint", uint32}, {"float", fp32},  {"double", fp64}, {"float32", fp32},  {"float64", fp64}};
  return types.contains(name) ? types.at(name) : element_type_named(name);
}

void add_header_line(const std::vector<std::string>& words, PlyHeader& header) {
  if (words[0] == "format" && words.size() > 1) header.format = words[1];
  if (words[0] == "element") {
    const auto count = words.size() == 3 ? parse_integer(words[2]) : std::nullopt;
    if (!count || *count < 0) throw InputError("an element needs a name and a count");
    header.elements.push_back({words[1], static_cast<std::uint64_t>(*count)});
  }
  if (words[0] != "property") return;
  if (header.elements.empty() || words.size() < 3) throw InputError("a property needs an element, a type and a name");
  PlyElement& element = header.elements.back();
  element.has_list = element.has_list || words[1] == "list";
  element.properties.push_back(words.back());
  element.types.push_back(words[1] == "list" ? ElementType::uint8 : ply_type(words[1]));
}

PlyHeader read_ply_header(std::string_view bytes, const std::string& origin) {
  PlyHeader header;
  for (std::size_t number = 1; header.bytes < std::min(bytes.size(), max_ply_header_bytes); ++number) {
    const std::size_t end = std::min(bytes.find('\n', header.bytes), bytes.size() - 1) + 1;
    std::string line = lowercase(trim(bytes.substr(header.bytes, end - header.bytes)));
    header.bytes = end;
    if (line == "end_header") return header;
    std::ranges::replace(line, '\t', ' ');
    std::vector<std::string> words;
    for (const std::string_view word : split(line, ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
    try {
      if (!words.empty()) add_header_line(words, header);
    } catch (const InputError& error) {
      throw InputError(concat(origin, ':', number, ": ", error.what()));
    }
  }
  throw InputError(origin + ": the PLY header has no end_header");
}

using Axes = std::array<std::size_t, 3>;

void add_point(PointCloud& cloud, const std::array<double, 3>& point, const std::string& origin) {
  if (!std::ranges::all_of(point, [](double x) { return std::abs(x) < 3e38; }))
    throw InputError(concat(origin, ": point ", cloud.points.size(), " has a coordinate that is NaN or infinite"));
  cloud.points.push_back({static_cast<float>(point[0]), static_cast<float>(point[1]), static_cast<float>(point[2])});
}

void add_line(PointCloud& cloud, const NumberLines& lines, const Axes& cells, const std::string& origin) {
  add_point(cloud, {lines.real(cells[0], "x"), lines.real(cells[1], "y"), lines.real(cells[2], "z")}, origin);
}

PointCloud read_records(std::string_view bytes, const PlyElement& record, const Axes& axes, bool is_big_endian,
                        const std::string& origin) {
  const std::size_t pitch = record.bytes_before(record.types.size());
  if (record.count > bytes.size() / pitch)
    throw InputError(
        concat(origin, ": the header promises ", record.count, " points, but there are ", bytes.size() / pitch));
  const Axes offsets = {record.bytes_before(axes[0]), record.bytes_before(axes[1]), record.bytes_before(axes[2])};
  PointCloud cloud;
  for (std::size_t i = 0; i < record.count; ++i) {
    std::array<double, 3> point{};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const ElementType type = record.types[axes[axis]];
      alignas(8) std::array<char, 8> number{};
      std::memcpy(number.data(), bytes.data() + i * pitch + offsets[axis], size_of(type));
      if (is_big_endian) std::reverse(number.begin(), number.begin() + size_of(type));
      point[axis] = load_element(type, number.data(), 0);
    }
    add_point(cloud, point, origin);
  }
  return cloud;
}

PointCloud read_ply(std::string_view bytes, const std::string& origin) {
  const PlyHeader header = read_ply_header(bytes, origin);
  const auto position = index_named(header.elements, "vertex");
  if (!position) throw InputError(origin + ": the PLY file has no element vertex");
  const PlyElement& vertex = header.elements[*position];
  Axes axes{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    axes[axis] = std::ranges::find(vertex.properties, std::string(1, "xyz"[axis])) - vertex.properties.begin();
    if (axes[axis] == vertex.properties.size())
      throw InputError(concat(origin, ": a vertex has no property ", "xyz"[axis]));
  }
  const auto before = std::span(header.elements).first(*position);
  if (vertex.has_list || std::ranges::any_of(before, [](const PlyElement& each) { return each.count > 0; }))
    throw InputError(origin + ": the vertices must come first, and have no property that is a list");
  if (header.format == "binary_little_endian" || header.format == "binary_big_endian")
    return read_records(bytes.substr(header.bytes), vertex, axes, header.format == "binary_big_endian", origin);
  if (header.format != "ascii") throw InputError(concat(origin, ": ", quote(header.format), " is not a PLY format"));

  // Blank lines stand in for the header, so that messages count lines as an editor does.
  const std::string text =
      std::string(std::ranges::count(bytes.substr(0, header.bytes), '\n'), '\n') + to_utf8(bytes.substr(header.bytes));
  NumberLines lines(text, origin);
  PointCloud cloud;
  while (cloud.points.size() < vertex.count && lines.next()) add_line(cloud, lines, axes, origin);
  if (cloud.points.size() < vertex.count)
    throw InputError(
        concat(origin, ": the header promises ", vertex.count, " points, but there are ", cloud.points.size()));
  return cloud;
}

bool is_ply(std::string_view bytes) { return lowercase(trim(bytes.substr(0, 64))).starts_with("ply"); }

}  // namespace

PointCloud PointCloud::parse(std::string_view bytes, const std::string& origin) {
  if (is_ply(bytes)) return read_ply(bytes, origin);
  const std::string name = lowercase(std::filesystem::path(origin).filename().string()) + '.';
  if (const std::size_t floats = name.find(".bin.") != std::string::npos   ? 4
                                 : name.find(".f32.") != std::string::npos ? 3
                                                                           : 0) {
    if (bytes.size() % (4 * floats) != 0)
      throw InputError(concat(origin, ": its size is not a multiple of ", floats, " floats"));
    return read_records(bytes, {"point", bytes.size() / (4 * floats), {}, std::vector(floats, ElementType::fp32)},
                        {0, 1, 2}, false, origin);
  }
  const std::string text = to_utf8(bytes);
  if (is_ply(text)) return read_ply(text, origin);
  NumberLines lines(text, origin);
  PointCloud cloud;
  bool has_line = lines.first();
  if (has_line && lines.size() == 1) has_line = lines.next();  // the number of points
  for (; has_line; has_line = lines.next()) add_line(cloud, lines, {0, 1, 2}, origin);
  return cloud;
}

PointCloud PointCloud::read(const std::filesystem::path& file) {
  return parse(read_file(file, max_cloud_file_bytes), file);
}

}  // namespace foretune
