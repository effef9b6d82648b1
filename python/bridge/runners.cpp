// Predictors and runners.
#include <mutex>
#include <set>

#include "kernels/launch/trial.hpp"
#include "kernels/models.hpp"
#include "predictor/c_api.hpp"
#include "python/bridge/call.hpp"
#include "tuner/target.hpp"

namespace foretune::python {
namespace {

Document load_runner(Call& call) {
  const tuner::Target target(std::string(call.word("kernel")), {});
  const std::string model(call.word("model"));
  const Kernel& kernel = target.runnable();
  return keep(target.is_builtin && model.empty() ? Runner::builtin(target.name) : Runner(kernel, target.models(model)));
}

Document launch(Call& call) {
  const std::int64_t number = call.integer("$runner");
  const auto runner = Call::object<Runner>(number);
  // A graph uses the runner's code and workspace, and Python cannot tell for how long. So it is kept a second time.
  if (is_capturing(call.stream())) {
    static std::mutex mutex;
    static std::set<std::int64_t> captured;
    const std::lock_guard lock(mutex);
    if (captured.insert(number).second) keep(runner);
  }
  std::vector<TypedBuffer> buffers;
  std::vector<Field> fields;
  call.take_rest(buffers, fields);
  runner.launch_checked(fields, buffers, call.stream());
  return {};
}

Document use_model(Call& call) {
  Runner::builtin(call.word("kernel")).use_model(call.word("model"));
  return {};
}

}  // namespace

FunctionTable runner_functions() {
  return {{"load_runner", load_runner}, {"launch", launch}, {"use_model", use_model}};
}

extern "C" {

int foretune_python_has_gpu() { return has_gpu() ? 1 : 0; }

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
}

}  // namespace foretune::python
