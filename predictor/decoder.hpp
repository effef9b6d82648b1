// A model bound to a device: answers one problem at a time, with no cache.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "foretune/predictor.hpp"
#include "predictor/model.hpp"
#include "predictor/spec/launch_code.hpp"

namespace foretune {

class Decoder {
 public:
  Decoder(std::shared_ptr<const Model> model, Device device);

  /// Runs `network` instead of the model's own weights, if one is given. `known` stands in for a measured winner.
  Choice choose(const Problem& problem, const PredictOptions& options, Network* network = nullptr,
                const Configuration* known = nullptr) const;

  struct Scored {
    Configuration configuration;
    float score;
    std::optional<double> expected_share;
  };
  /// The beam, best first, with no regard to measured winners. Empty if nothing fits.
  std::vector<Scored> rank(const Problem& problem, const PredictOptions& options, const SearchSettings& search,
                           Network* network = nullptr) const;

  /// The masks. They are built on first use, which for a large space takes tens of milliseconds.
  const Space& space() const;

  const Model& model() const { return *model_; }
  const Device& device() const { return device_; }
  const Device& model_device() const { return model_->devices[device_index_]; }

 private:
  class Run;
  // Before glibc 2.34, std::call_once fails in a program that does not link the threads' library.
  struct LazySpace {
    std::mutex mutex;
    std::atomic<bool> is_built = false;
    std::unique_ptr<Space> space;
  };

  const Configuration* leader_of(const Problem& problem) const;

  std::shared_ptr<const Model> model_;
  Device device_;
  std::size_t device_index_;
  bool was_measured_here_;
  Symbols symbols_;
  Featurizer featurizer_;
  Evaluator evaluator_;
  LaunchCode launch_code_;
  /// No two decoders have the same.
  std::uint64_t number_;
  std::unique_ptr<LazySpace> lazy_ = std::make_unique<LazySpace>();
  /// What the shortlists number. Empty if they do not serve this device.
  std::vector<ListedConfiguration> listed_;
};

}  // namespace foretune
