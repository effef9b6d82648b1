// Answers the convolutions that PyTorch offers, and keeps count of where each ran.
#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <set>

#include "kernels/compile/compiler.hpp"
#include "kernels/conv2d/fields.hpp"
#include "kernels/launch/background.hpp"
#include "kernels/launch/driver.hpp"
#include "kernels/launch/router.hpp"
#include "predictor/base/text.hpp"
#include "python/bridge/call.hpp"
#include "python/foretune/torch/native/offer.hpp"

namespace foretune::python {
namespace {

// The only one on which the kernel has been raced against cuDNN.
constexpr std::int64_t hopper = 90;
constexpr std::size_t max_tallied = 4096;

constexpr std::array<std::string_view, 3> direction_names = {"forward", "backward_data", "backward_weights"};
constexpr std::array<std::string_view, 5> activation_names = {"none", "relu", "relu6", "silu", "gelu"};
constexpr std::array<std::string_view, 6> obstacle_texts = {
    "",
    "it is not two-dimensional",
    "it is neither fp16 nor bf16; use autocast, or convert the model",
    "it is not channels last; use model.to(memory_format=torch.channels_last)",
    "torch.backends.cudnn.enabled is false",
    "it is empty, or its arguments are unusual"};

template <typename Names, typename Enum>
std::string_view name_in(const Names& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

Conv2dShape shape_of(const Convolution& o) {
  return {o.n,        o.c,          o.h,          o.w,      o.k,
          o.r,        o.s,          o.pad_h,      o.pad_w,  o.stride_h,
          o.stride_w, o.dilation_h, o.dilation_w, o.groups, o.is_bf16 != 0 ? DataType::bf16 : DataType::fp16};
}

class Tally {
 public:
  void count(const Convolution& convolution, bool is_own, std::string_view reason) {
    const std::lock_guard lock(mutex_);
    auto known = rows_.find(std::bit_cast<Key>(convolution));
    if (known == rows_.end() && rows_.size() == max_tallied) {
      ++untallied_;
      return;
    }
    if (known == rows_.end()) known = rows_.emplace(std::bit_cast<Key>(convolution), Row{rows_.size(), {}}).first;
    std::vector<Place>& places = known->second.places;
    const auto place = std::ranges::find(places, reason, &Place::reason);
    ++(place == places.end() ? places.emplace_back(Place{std::string(reason), is_own}) : *place).calls;
  }

  /// In the order of their first calls.
  Document read(bool resets) {
    const std::lock_guard lock(mutex_);
    Document::Array rows(rows_.size());
    for (const auto& [key, row] : rows_) rows[row.order] = document_of(std::bit_cast<Convolution>(key), row.places);
    Document result = Document::table({{"convolutions", std::move(rows)}, {"untallied", untallied_}});
    if (!resets) return result;
    rows_.clear();
    untallied_ = 0;
    return result;
  }

 private:
  using Key = std::array<std::int64_t, sizeof(Convolution) / sizeof(std::int64_t)>;
  struct Place {
    std::string reason;
    bool is_own;
    std::int64_t calls = 0;
  };
  struct Row {
    std::size_t order;
    std::vector<Place> places;
  };

  static Document document_of(const Convolution& o, const std::vector<Place>& places) {
    Document::Array counts;
    for (const Place& each : places) counts.emplace_back(Document::Array{each.is_own, each.reason, each.calls});
    const auto sizes = size_fields<NamedValue>(shape_of(o));
    return Document::table({{"sizes", Record(sizes.begin(), sizes.end())},
                            {"transposed", o.is_transposed != 0},
                            {"direction", name_in(direction_names, o.direction)},
                            {"bias", o.has_bias != 0},
                            {"residual", o.has_residual != 0},
                            {"activation", name_in(activation_names, o.activation)},
                            {"places", std::move(counts)}});
  }

  std::mutex mutex_;
  std::map<Key, Row> rows_;
  std::int64_t untallied_ = 0;
};

std::atomic<bool> offers_wait = false;

struct Offers {
  Router router{"conv2d", hopper};
  Tally tally;
  std::mutex mutex;
  /// The reasons that the user has been warned of.
  std::set<std::string> warned;
};

Offers& offers() {
  static auto* state = new Offers;  // never destroyed: at exit the driver may have shut down first
  return *state;
}

struct Taken {
  Convolution convolution;
  std::shared_ptr<const Route> route;
};
thread_local Taken last_taken;

// PyTorch applies each part of the epilogue in a pass of its own, which reads and writes the result.
RouteTerms terms_of(const Convolution& o) {
  const Conv2dShape shape = shape_of(o);
  const std::int64_t results =
      o.n * (o.direction == Direction::forward ? shape.out_h() * shape.out_w() * o.k : o.h * o.w * o.c);
  const std::int64_t passes = o.has_bias + o.has_residual + (o.activation == Activation::none ? 0 : 1);
  return {offers_wait, o.is_deterministic != 0, passes, 2 * results * (2 * passes + o.has_residual)};
}

// Calls `use` with the fields of conv2d's spec.
template <typename Use>
auto with_fields(const Convolution& o, Use use) {
  const Conv2dShape shape = shape_of(o);
  const auto fields = size_fields<Field>(
      shape, Field{"dtype", to_string(shape.dtype)}, Field{"direction", name_in(direction_names, o.direction)},
      Field{"bias", o.has_bias}, Field{"residual", o.has_residual}, Field{"relu", o.activation == Activation::relu},
      Field{"alignment", o.alignment}, Field{"activation", name_in(activation_names, o.activation)});
  // ReLU has a field of its own.
  return use(std::span<const Field>(fields).first(fields.size() - (o.activation > Activation::relu ? 0 : 1)));
}

std::shared_ptr<const Route> route_of(const Convolution& o, Stream stream) {
  return with_fields(o, [&](auto fields) { return offers().router.route(fields, terms_of(o), stream); });
}

// Null if the user has had it.
const char* warning_of(const std::string& reason, bool tuning_helps) {
  const std::lock_guard lock(offers().mutex);
  if (!offers().warned.insert(reason).second) return nullptr;
  thread_local std::string text;
  text = tuning_helps ? concat("foretune leaves every convolution to cuDNN, because ", reason,
                               ". To change that, run: foretune tune conv2d --budget 2m --install")
                      : concat("foretune leaves convolutions to cuDNN: ", reason);
  return text.c_str();
}

Answer answer_to(Convolution convolution, Stream stream, const char** warning) {
  std::shared_ptr<const Route> route = route_of(convolution, stream);
  const bool is_bare = route->kind == Route::Kind::refused && terms_of(convolution).extra_launches > 0;
  if (is_bare) {
    convolution.has_bias = convolution.has_residual = 0;
    convolution.activation = Activation::none;
    route = route_of(convolution, stream);
  }
  if (route->is_own()) {
    last_taken = {convolution, std::move(route)};
    return is_bare ? Answer::taken_bare : Answer::taken;
  }
  offers().tally.count(convolution, false, route->reason);
  if (route->kind == Route::Kind::no_model || route->kind == Route::Kind::failed)
    *warning = warning_of(route->reason, route->kind == Route::Kind::no_model);
  return route->kind == Route::Kind::compiling ? Answer::declined_for_now : Answer::declined;
}

// Reads the spec and the models and opens NVRTC, so that the first convolution need not. It starts no GPU.
Document start_offers(Call& /*call*/) {
  offers();
  compiler_version();
  return {};
}

Document set_waiting(Call& call) {
  offers_wait = call.flag("waits");
  return {};
}

Document conv2d_activations(Call& /*call*/) {
  const Spec& spec = offers().router.spec();
  Document names = Document::Array{"relu"};
  if (const auto field = index_named(spec.fields, "activation")) {
    for (const Value& name : spec.fields[*field].values) names.push_back(name);
  }
  return names;
}

Document read_tally(Call& call) { return offers().tally.read(call.flag("resets")); }

Document wait_for_binaries(Call& call) {
  wait_for_background(call.flag("drops_queued"));
  return {};
}

}  // namespace

FunctionTable offer_functions() {
  return {{"start_offers", start_offers},
          {"set_waiting", set_waiting},
          {"conv2d_activations", conv2d_activations},
          {"read_tally", read_tally},
          {"wait_for_binaries", wait_for_binaries}};
}

// Whatever goes wrong here, PyTorch can still run the convolution.
extern "C" {

Answer foretune_python_offer(const Convolution* convolution, int gpu, void* stream, const char** warning) {
  if (convolution->obstacle != Obstacle::none) {
    offers().tally.count(*convolution, false, name_in(obstacle_texts, convolution->obstacle));
    return Answer::declined;
  }
  try {
    const ScopedGpu context(gpu);
    return answer_to(*convolution, static_cast<Stream>(stream), warning);
  } catch (const std::exception& error) {
    offers().tally.count(*convolution, false, error.what());
    *warning = warning_of(error.what(), false);
    return Answer::declined;
  }
}

bool foretune_python_launch_offer(const void* const* buffers, int gpu, void* stream) {
  constexpr std::size_t buffer_count = 5;
  const Convolution& convolution = last_taken.convolution;
  const Route& route = *last_taken.route;
  try {
    const ScopedGpu context(gpu);
    with_fields(convolution, [&](auto fields) {
      offers().router.runner().launch(fields, route.pinned, {buffers, buffer_count}, static_cast<Stream>(stream));
    });
    offers().tally.count(convolution, true, route.reason);
    return true;
  } catch (const std::exception& error) {  // such as no memory for the workspace
    offers().tally.count(convolution, false, error.what());
    return false;
  }
}
}

}  // namespace foretune::python
