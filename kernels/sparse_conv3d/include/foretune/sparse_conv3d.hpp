#pragma once

#include <memory>

#include "foretune/gpu.hpp"
#include "foretune/point_cloud.hpp"

namespace foretune {

/// The occupied voxels of one or several clouds on the current GPU, sorted by cloud, x, y and z. Row i of a matrix of
/// features belongs to voxel i. Copies share them.
class Voxels {
 public:
  /// The farthest that a voxel may lie from the origin, along each axis, and the number of clouds.
  static constexpr std::int32_t max_coordinate = 32'000;
  static constexpr std::int32_t max_clouds = 32'768;

  /// A point lies in the voxel floor(coordinate / voxel_size). `points` is [count][pitch] in device memory, and starts
  /// each row with x, y and z. `clouds` may say which cloud of a batch each belongs to. Waits for the stream. Throws
  /// InputError, naming the first, for a point that is not finite or lies too far out.
  static Voxels from_device(const float* points, std::int64_t count, float voxel_size, Stream stream = nullptr,
                            std::int64_t pitch = 3, const std::int32_t* clouds = nullptr);
  static Voxels from_host(const PointCloud& cloud, float voxel_size, Stream stream = nullptr);

  std::int64_t size() const;
  /// [size][4] in device memory: the cloud, x, y and z.
  const std::int32_t* coordinates() const;
  /// The voxel of each point, in device memory. Null for the outputs of a strided convolution.
  const std::int32_t* of_points() const;

  struct Storage;

 private:
  friend class NeighbourMap;
  explicit Voxels(std::shared_ptr<const Storage> storage) : storage_(std::move(storage)) {}

  std::shared_ptr<const Storage> storage_;
};

/// Which inputs each output reads. One map serves every layer with these voxels, filter and stride. Copies share it.
///
/// Output o reads the inputs at o * stride - (filter - 1) / 2 + tap along each axis. With a stride of 1 the convolution
/// is submanifold: the outputs are the input voxels. With 2, they are all that read any input.
class NeighbourMap {
 public:
  /// The filter has 1 to 3 taps along each axis. Waits for the stream.
  explicit NeighbourMap(const Voxels& inputs, std::int64_t filter = 3, std::int64_t stride = 1,
                        Stream stream = nullptr);

  /// The same pairs under the same taps, from the outputs to the inputs. A convolution with it is the transposed layer,
  /// which takes a UNet back to its finer voxels. Waits for the stream.
  NeighbourMap transposed(Stream stream = nullptr) const;

  const Voxels& inputs() const { return inputs_; }
  const Voxels& outputs() const { return outputs_; }
  std::int64_t taps() const;
  /// The number of (output, input) pairs.
  std::int64_t pairs() const;

  /// Does ahead of time all that the first convolution with these channels and 16-byte aligned tensors would, except
  /// launch. There must be a voxel.
  Choice prepare(std::int64_t channels, std::int64_t filters, DataType dtype = DataType::fp16) const;

  struct Storage;
  /// For foretune's own kernels.
  const Storage& storage() const { return *storage_; }

 private:
  Voxels inputs_;
  Voxels outputs_;
  std::shared_ptr<const Storage> storage_;
};

/// The input is [inputs][channels], the weights are [filters][x][y][z][channels], and the output is [outputs][filters],
/// all fp16 or all bf16. Sums are fp32. The input's gradient is this function of the output's gradient, with the
/// transposed map, and the weights as [channels][x][y][z][filters].
void sparse_conv3d(const void* input, const void* weights, void* output, const NeighbourMap& map, std::int64_t channels,
                   std::int64_t filters, Stream stream = nullptr, DataType dtype = DataType::fp16);

/// The gradient of the weights, which is written and not added to.
void sparse_conv3d_backward_weights(const void* input, const void* output_gradient, void* weight_gradient,
                                    const NeighbourMap& map, std::int64_t channels, std::int64_t filters,
                                    Stream stream = nullptr, DataType dtype = DataType::fp16);

}  // namespace foretune
