// The built-in kernels, for the Python package. It is no public interface: the package and this library ship together.
// Every argument and result is one 64-bit word, and objects are known by numbers, so a stale one is an error and no
// crash.
#include <any>
#include <bit>
#include <map>
#include <mutex>

#include "foretune/block_sparse.hpp"
#include "foretune/conv1d.hpp"
#include "foretune/conv2d.hpp"
#include "foretune/csr_spmm.hpp"
#include "foretune/few_hot.hpp"
#include "foretune/runner.hpp"
#include "foretune/softmax_topn.hpp"
#include "foretune/sparse24_gemm.hpp"
#include "foretune/sparse_conv3d.hpp"
#include "foretune/sparse_dnn.hpp"
#include "kernels/launch/handles.hpp"
#include "predictor/base/text.hpp"
#include "predictor/c_api.hpp"

namespace foretune {
namespace {

struct Objects {
  std::mutex mutex;
  std::map<std::int64_t, std::any> by_number;
  std::int64_t last = 0;
};

Objects& objects() {
  static auto* all = new Objects;  // never destroyed: at exit the driver may have shut down first
  return *all;
}

// Arguments are read in order, so no two may be read in one function call's parentheses.
class Call {
 public:
  explicit Call(std::int64_t* words) : next_(words), results_(words) {}

  std::int64_t integer() { return *next_++; }
  float real() { return static_cast<float>(std::bit_cast<double>(integer())); }
  DataType type() { return static_cast<DataType>(integer()); }
  template <typename T = void>
  T* pointer() {
    return std::bit_cast<T*>(integer());
  }
  template <std::size_t Count>
  std::array<void*, Count> pointers() {
    std::array<void*, Count> all{};
    for (void*& each : all) each = pointer();
    return all;
  }
  template <typename T>
  std::vector<T> array() {
    const T* first = pointer<T>();
    return {first, first + integer()};
  }
  template <typename T>
  T object() {
    const std::lock_guard lock(objects().mutex);
    const auto known = objects().by_number.find(integer());
    const T* held = known == objects().by_number.end() ? nullptr : std::any_cast<T>(&known->second);
    if (held == nullptr) throw InputError("the prepared operand is of another kind, or no longer exists");
    return *held;
  }
  SparseMatrix matrix() { return {integer(), integer(), array<std::int32_t>(), array<std::int32_t>(), array<float>()}; }
  Conv2dShape conv2d_shape() {
    return {integer(), integer(), integer(), integer(), integer(), integer(), integer(), integer(),
            integer(), integer(), integer(), integer(), integer(), integer(), type()};
  }

  /// Results take the place of the first arguments.
  void give(std::int64_t word) { *results_++ = word; }
  void keep(std::any object) {
    const std::lock_guard lock(objects().mutex);
    objects().by_number[++objects().last] = std::move(object);
    give(objects().last);
  }

  Stream stream = nullptr;

 private:
  const std::int64_t* next_;
  std::int64_t* results_;
};

using Table = std::map<std::string_view, void (*)(Call&)>;

Table launches() {
  return {{"conv2d",
           [](Call& call) {
             const auto [input, weights, output, bias, residual] = call.pointers<5>();
             const bool relu = call.integer() != 0;
             conv2d(input, weights, output, call.conv2d_shape(), call.stream, {bias, residual, relu});
           }},
          {"conv2d_backward_data",
           [](Call& call) {
             const auto [gradient, weights, result] = call.pointers<3>();
             conv2d_backward_data(gradient, weights, result, call.conv2d_shape(), call.stream);
           }},
          {"conv2d_backward_weights",
           [](Call& call) {
             const auto [input, gradient, result] = call.pointers<3>();
             conv2d_backward_weights(input, gradient, result, call.conv2d_shape(), call.stream);
           }},
          {"conv1d",
           [](Call& call) {
             const auto [input, filters, output] = call.pointers<3>();
             conv1d(input, filters, output,
                    {call.integer(), call.integer(), call.integer(), call.integer(), call.integer(), call.integer()},
                    call.stream);
           }},
          {"softmax_topn",
           [](Call& call) {
             const auto [logits, values, indices, scores] = call.pointers<4>();
             softmax_topn(logits, static_cast<float*>(values), static_cast<std::int32_t*>(indices),
                          {call.integer(), call.integer(), call.integer(), call.integer(), call.type(),
                           call.integer() != 0, call.integer()},
                          call.stream, static_cast<float*>(scores));
           }},
          {"few_hot",
           [](Call& call) {
             const auto [table, offsets, indices, weights, output] = call.pointers<5>();
             few_hot(table, static_cast<std::int32_t*>(offsets), static_cast<std::int32_t*>(indices), weights, output,
                     {call.integer(), call.integer(), call.integer(), call.integer(), call.type(), call.real()},
                     call.stream);
           }},
          {"csr_spmm",
           [](Call& call) {
             const auto matrix = call.object<CsrMatrix>();
             const auto [dense, result] = call.pointers<2>();
             csr_spmm(matrix, dense, result, call.integer(), call.stream);
           }},
          {"block_sparse",
           [](Call& call) {
             const auto weights = call.object<BlockSparseWeights>();
             const auto [input, output] = call.pointers<2>();
             block_sparse(input, weights, output, call.integer(), call.stream);
           }},
          {"sparse24_gemm",
           [](Call& call) {
             const auto weights = call.object<Sparse24Weights>();
             const auto [input, output] = call.pointers<2>();
             sparse24_gemm(input, weights, output, call.integer(), call.stream);
           }},
          {"sparse_conv3d",
           [](Call& call) {
             const auto map = call.object<NeighbourMap>();
             const auto [input, weights, output] = call.pointers<3>();
             const std::int64_t channels = call.integer();
             sparse_conv3d(input, weights, output, map, channels, call.integer(), call.stream);
           }},
          {"infer", [](Call& call) {
             const auto network = call.object<SparseNetwork>();
             const Inference result = network.infer(call.matrix());
             std::ranges::copy(result.categories, call.pointer<std::int64_t>());
             call.give(std::ssize(result.categories));
           }}};
}

Table preparations() {
  return {
      {"csr_matrix",
       [](Call& call) {
         call.keep(CsrMatrix{call.matrix(), call.type(), {call.integer(), call.integer()}});
       }},
      {"block_sparse_weights",
       [](Call& call) {
         const BlockMatrix matrix{
             call.integer(),     call.integer(), call.integer(), call.array<std::int32_t>(), call.array<std::int32_t>(),
             call.array<float>()};
         call.keep(BlockSparseWeights{matrix, call.type(), {call.integer(), call.integer()}});
       }},
      {"sparse24_weights",
       [](Call& call) {
         const void* dense = call.pointer();
         const std::int64_t rows = call.integer();
         call.keep(Sparse24Weights::from_device(dense, rows, call.integer(), call.stream));
       }},
      {"voxels",
       [](Call& call) {
         const auto [points, clouds] = call.pointers<2>();
         const auto [count, pitch] = std::array{call.integer(), call.integer()};
         const Voxels voxels = Voxels::from_device(static_cast<float*>(points), count, call.real(), call.stream, pitch,
                                                   static_cast<std::int32_t*>(clouds));
         call.keep(voxels);
         call.give(voxels.size());
       }},
      {"copy_voxels",
       [](Call& call) {
         const auto voxels = call.object<Voxels>();
         const std::int32_t* from = call.integer() != 0 ? voxels.of_points() : voxels.coordinates();
         const CUdeviceptr to = call.integer();
         check(cuda().cuMemcpyAsync(to, address_of(from), call.integer(), call.stream), "copying voxels");
       }},
      {"neighbour_map",
       [](Call& call) {
         const NeighbourMap map{call.object<Voxels>(), call.integer(), call.integer(), call.stream};
         call.keep(map);
         call.keep(map.outputs());
         call.give(map.outputs().size());
       }},
      {"sparse_network", [](Call& call) {
         std::vector<SparseMatrix> layers(call.integer());
         for (SparseMatrix& layer : layers) layer = call.matrix();
         call.keep(SparseNetwork(SparseLayers::of(std::move(layers)), {call.real(), call.real()}));
       }}};
}

}  // namespace

extern "C" {

/// The first two words are the GPU and the stream. Results replace the words after them.
foretune_status foretune_python_call(const char* name, std::int64_t* words) {
  return status_of([&] {
    static const Table functions = [] {
      Table all = launches();
      all.merge(preparations());
      return all;
    }();
    use_gpu(static_cast<int>(words[0]));
    Call call(words + 2);
    call.stream = std::bit_cast<Stream>(words[1]);
    functions.at(name)(call);
  });
}

void foretune_python_release(std::int64_t number) {
  const std::lock_guard lock(objects().mutex);
  objects().by_number.erase(number);
}

/// Of a built-in kernel, or else of a model file. Without a device, the current GPU is used if there is one.
foretune_status foretune_python_load(const char* kernel, const char* file, const char* device,
                                     foretune_predictor** predictor) {
  return status_of([&] {
    const auto target = device != nullptr ? std::optional(Device::named(device))
                        : has_gpu()       ? std::optional(current_device())
                                          : std::nullopt;
    *predictor =
        new foretune_predictor{kernel != nullptr ? builtin_predictor(kernel, target) : Predictor::load(file, target)};
  });
}

foretune_status foretune_python_use_model(const char* kernel, const char* file) {
  return status_of([&] { Runner::builtin(kernel).use_model(file); });
}
}

}  // namespace foretune
