#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "foretune/runner.hpp"
#include "kernels/launch/planner.hpp"
#include "kernels/launch/scratch.hpp"
#include "kernels/launch/trial.hpp"
#include "predictor/base/text.hpp"
#include "predictor/field_cache.hpp"

namespace foretune {
namespace {

// The widest load that a thread can make.
constexpr std::size_t widest_alignment = 16;

// What one context keeps for as long as the runner lives: graphs may hold its functions and memory.
struct Context {
  explicit Context(Device device) : functions(std::move(device)) {}
  Functions functions;
  ScratchPool scratch;
};

// What is rebuilt when the model or the options change.
struct Binding {
  std::uint64_t context_id;
  Context& context;
  Planner planner;
  PredictOptions options;
  FieldCache<std::shared_ptr<const PlannedCall>> calls = {};

  PredictOptions options_with(const Record& pinned) const {
    PredictOptions with_pins = options;
    with_pins.pinned.insert(with_pins.pinned.end(), pinned.begin(), pinned.end());
    return with_pins;
  }

  void enqueue(const Spec& spec, const PlannedCall& call, std::span<const void* const> buffers, Stream stream) const {
    thread_local std::vector<CUdeviceptr> addresses;
    addresses.resize(spec.arguments.size());
    for (std::size_t i = 0; i < buffers.size(); ++i) addresses[call.passed[i].argument] = address_of(buffers[i]);
    ScratchPool::Lease lease;
    if (!call.scratch.empty()) lease = context.scratch.acquire(stream, call.workspace_bytes, call.counter_bytes);
    for (const PlannedCall::Buffer& buffer : call.scratch)
      addresses[buffer.argument] =
          (buffer.role == BufferArgument::Role::workspace ? lease.workspace : lease.counters) + buffer.offset;
    call.plan.launch(addresses, stream);
  }

  void try_top(const Spec& spec, std::span<const Field> problem, const Record& pinned,
               std::span<const void* const> buffers, Stream stream) const {
    const BufferTrial trial(*call(problem, pinned), buffers, stream);
    planner.predictor().value().try_top(problem, options_with(pinned), [&](const Choice& rival) {
      try {
        const PlannedCall planned = planner.plan(problem, {.pinned = rival.configuration()});
        return trial.time_us([&](Stream own) { enqueue(spec, planned, buffers, own); });
      } catch (const CompileError&) {
        return 0.0;
      }
    });
    calls.clear();
  }

  std::shared_ptr<const PlannedCall> call(std::span<const Field> problem, const Record& pinned) const {
    const auto plan = [&] { return std::make_shared<const PlannedCall>(planner.plan(problem, options_with(pinned))); };
    if (pinned.empty()) return calls.get(problem, plan);
    thread_local std::vector<Field> key;
    key.assign(problem.begin(), problem.end());
    for (const NamedValue& pin : pinned) key.emplace_back(pin);
    return calls.get(key, plan);
  }
};

}  // namespace

class Runner::State {
 public:
  State(Kernel kernel, Models models) : kernel_(std::move(kernel)) { set_models(std::move(models)); }

  const Kernel& kernel() const { return kernel_; }
  const Spec& spec() const { return *kernel_.spec; }

  std::shared_ptr<const Binding> binding() {
    const std::uint64_t context_id = current_context();
    const std::lock_guard lock(mutex_);
    for (const auto& known : bindings_) {
      if (known->context_id == context_id) return known;
    }
    Context& context = contexts_.try_emplace(context_id, current_device()).first->second;
    return bindings_.emplace_back(std::make_shared<const Binding>(
        Binding{context_id, context, Planner(kernel_, models_, context.functions), options_}));
  }

  void set_models(Models models) {
    if (models.size() == 1 && is_of_another_release(*models.front(), kernel_)) models = builtin_models(kernel_);
    for (const auto& model : models) check_model_matches(*model, spec());
    const std::lock_guard lock(mutex_);
    models_ = std::move(models);
    bindings_.clear();
  }

  void set_options(const PredictOptions& options) {
    const std::lock_guard lock(mutex_);
    options_ = options;
    bindings_.clear();
  }

 private:
  Kernel kernel_;
  std::mutex mutex_;
  Models models_;
  PredictOptions options_;
  std::map<std::uint64_t, Context> contexts_;
  std::vector<std::shared_ptr<const Binding>> bindings_;
};

Runner::Runner(Kernel kernel, std::vector<std::shared_ptr<const Model>> models)
    : state_(std::make_shared<State>(std::move(kernel), std::move(models))) {}

const Kernel& Runner::kernel() const { return state_->kernel(); }

Runner Runner::load(const std::filesystem::path& spec_file, const std::filesystem::path& model_file) {
  return {Kernel::read(spec_file), {read_model(model_file)}};
}

Runner Runner::load(const std::filesystem::path& spec_file) {
  Kernel kernel = Kernel::read(spec_file);
  Models models = own_models(kernel, std::filesystem::path(spec_file).replace_extension(".ftm"));
  if (models.empty()) throw InputError(concat(spec_file.string(), " has no model yet; make one with 'foretune tune'"));
  return {std::move(kernel), std::move(models)};
}

Runner& Runner::builtin(std::string_view kernel) {
  static std::mutex mutex;
  // Never destroyed: at exit the driver may have shut down first.
  static auto* runners = new std::map<std::string, Runner, std::less<>>;
  const std::lock_guard lock(mutex);
  if (const auto known = runners->find(kernel); known != runners->end()) return known->second;
  const Kernel builtin = Kernel::builtin(kernel);
  return runners->try_emplace(std::string(kernel), builtin, builtin_models(builtin)).first->second;
}

void Runner::launch(std::span<const Field> problem, std::span<const void* const> buffers, Stream stream) const {
  launch(problem, {}, buffers, stream);
}

void Runner::launch(std::span<const Field> problem, const Record& pinned, std::span<const void* const> buffers,
                    Stream stream) const {
  const Spec& spec = state_->spec();
  const auto binding = state_->binding();
  auto call = binding->call(problem, pinned);
  if (buffers.size() != call->passed.size())
    throw InputError(concat(spec.name, " takes ", call->passed.size(), " buffers, not ", buffers.size()));
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i] == nullptr && call->passed[i].bytes > 0)
      throw InputError(concat(spec.name, ": ", spec.arguments[call->passed[i].argument].name, " is null"));
  }
  if (call->awaits_trial && !is_capturing(stream)) {
    binding->try_top(spec, problem, pinned, buffers, stream);
    call = binding->call(problem, pinned);
  }
  binding->enqueue(spec, *call, buffers, stream);
}

void Runner::launch_checked(std::span<const Field> problem, std::span<const TypedBuffer> buffers, Stream stream) const {
  const auto call = state_->binding()->call(problem, {});
  thread_local std::vector<const void*> addresses;
  addresses.clear();
  for (const TypedBuffer& given : buffers) addresses.push_back(given.address);
  for (std::size_t i = 0; buffers.size() == call->passed.size() && i < buffers.size(); ++i) {
    const PlannedCall::Buffer& wanted = call->passed[i];
    const auto elements = static_cast<std::int64_t>(wanted.bytes / size_of(wanted.type));
    const auto refusal = [&](const auto&... cause) {
      return InputError(concat(state_->spec().name, ": ", state_->spec().arguments[wanted.argument].name, cause...));
    };
    if (elements == 0 || buffers[i].address == nullptr) continue;
    if (buffers[i].type != to_string(wanted.type) || buffers[i].elements < elements) {
      throw refusal(" has ", buffers[i].elements, " elements of ", buffers[i].type, ", but this problem needs ",
                    elements, " of ", to_string(wanted.type));
    }
    if (const std::size_t alignment = std::clamp<std::size_t>(wanted.alignment, 1, widest_alignment);
        address_of(buffers[i].address) % alignment != 0)
      throw refusal(" does not start at a multiple of ", alignment,
                    " bytes; copy it, or give it an 'alignment' in the spec and tune again");
  }
  launch(problem, addresses, stream);
}

Choice Runner::prepare(std::span<const Field> problem, const Record& pinned) const {
  return state_->binding()->call(problem, pinned)->choice;
}

void Runner::use_model(const std::filesystem::path& model_file) { state_->set_models({read_model(model_file)}); }

void Runner::set_options(const PredictOptions& options) { state_->set_options(options); }

Predictor Runner::predictor() const {
  const auto binding = state_->binding();
  if (!binding->planner.predictor()) throw InputError(concat(state_->spec().name, " has no model"));
  return *binding->planner.predictor();
}

void Runner::release_workspace() const { state_->binding()->context.scratch.release(); }

}  // namespace foretune
