#include <algorithm>
#include <cmath>

#include "predictor/base/bytes.hpp"
#include "predictor/base/device_properties.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/sealed_file.hpp"
#include "predictor/model.hpp"
#include "predictor/network/network_codec.hpp"

namespace foretune {
namespace {

constexpr Seal model_seal{"FTMODEL\n", model_format_version};
constexpr std::size_t max_resource = 1 << 30;
constexpr std::int64_t max_architecture = 100'000;

void write_configuration(const Configuration& configuration, ByteWriter& out) {
  for (const std::uint16_t value : configuration) out.varint(value == absent ? 0 : value + 1U);
}

// A model lists thousands of configurations, so only what decides which parameters apply is evaluated for each.
class ConfigurationReader {
 public:
  explicit ConfigurationReader(const Spec& spec) : evaluator_(spec, Device{}) {
    std::vector<Node> conditions(spec.parameters.size());
    std::ranges::transform(spec.parameters, conditions.begin(), &Parameter::when);
    code_ = needed_for(conditions, spec.configuration_code);
  }

  Configuration read(ByteReader& in) {
    Configuration configuration;
    for (const Parameter& parameter : evaluator_.spec().parameters) {
      const std::size_t code = in.index(parameter.values.size() + 1);
      configuration.push_back(code == 0 ? absent : static_cast<std::uint16_t>(code - 1));
    }
    evaluator_.set_configuration(configuration, {}, code_);
    for (std::size_t i = 0; i < configuration.size(); ++i) {
      if ((configuration[i] != absent) != evaluator_.applies(i))
        throw InputError("a configuration does not match the spec");
    }
    return configuration;
  }

 private:
  Evaluator evaluator_;
  std::vector<Instruction> code_;
};

std::string encode_configurations(const Model& model) {
  ByteWriter out;
  out.varint(model.configurations.size());
  for (const Configuration& configuration : model.configurations) write_configuration(configuration, out);
  out.varint(model.resources.size());
  for (const auto& [architecture, by_configuration] : model.resources) {
    out.varint(static_cast<std::uint64_t>(architecture));
    for (const std::vector<Resources>& launches : by_configuration) {
      out.varint(launches.size());
      for (const Resources& used : launches) {
        for (const std::uint32_t number : {used.launch, used.registers, used.static_shared_bytes}) out.varint(number);
      }
    }
  }
  return out.bytes();
}

void decode_configurations(std::string_view bytes, ConfigurationReader& reader, Model& model) {
  ByteReader in(bytes);
  for (std::size_t left = in.count(); left > 0; --left) model.configurations.push_back(reader.read(in));
  if (std::adjacent_find(model.configurations.begin(), model.configurations.end(), std::greater_equal<>()) !=
      model.configurations.end()) {
    throw InputError("the configurations are out of order");
  }
  const auto below = [&](std::size_t limit) { return static_cast<std::uint32_t>(in.index(limit)); };
  for (std::size_t left = in.count(); left > 0; --left) {
    auto& by_configuration = model.resources[below(max_architecture)];
    by_configuration.assign(model.configurations.size(), {});
    for (std::vector<Resources>& launches : by_configuration) {
      launches.resize(in.index(max_launches + 1));
      for (Resources& used : launches)
        used = {below(model.spec->launches.size()), below(max_resource), below(max_resource)};
    }
  }
}

std::string encode_winners(const std::map<std::uint64_t, Configuration>& winners) {
  ByteWriter out;
  for (const auto& [problem, configuration] : winners) {
    out.fixed(problem);
    write_configuration(configuration, out);
  }
  return out.bytes();
}

std::map<std::uint64_t, Configuration> decode_winners(std::string_view bytes, ConfigurationReader& reader) {
  std::map<std::uint64_t, Configuration> winners;
  for (ByteReader in(bytes); !in.done();) {
    const auto problem = in.fixed<std::uint64_t>();
    winners[problem] = reader.read(in);
  }
  return winners;
}

std::shared_ptr<Model> from_document(const Document& document) {
  auto model = std::make_shared<Model>();
  model->spec = Spec::from_document(document["spec"], "its spec");
  ConfigurationReader reader(*model->spec);
  for (const Document& entry : document["devices"].items()) {
    model->devices.push_back(device_from_document(entry["device"]));
    model->winners.push_back(decode_winners(entry["winners"].text(), reader));
    const Document* leaders = entry.find("leaders");
    model->leaders.push_back(decode_winners(leaders != nullptr ? leaders->text() : "", reader));
  }
  if (model->devices.empty()) throw InputError("it names no device");
  decode_configurations(document["configurations"].text(), reader, *model);
  model->default_is_sound = document["default_is_sound"].boolean();
  model->encoding = encoding_from_document(document["encoding"]);
  model->weights = weights_from_document(document["weights"], model->encoding, Symbols(*model->spec));
  model->search = search_from_document(document["search"]);
  model->search.use_scorer = model->weights.has_scorer();
  if (model->encoding.devices > model->devices.size()) throw InputError("the encoding has too many devices");
  token_nodes(*model->spec, model->encoding);  // refuses a token that the spec lacks
  const std::size_t features = shared_width(*model->spec, model->encoding);
  if (const Document* shortlists = document.find("shortlists"))
    model->shortlists = shortlists_from_document(*shortlists, features, model->configurations.size());
  if (const Document* vendor = document.find("vendor")) model->vendor = vendor_from_document(*vendor, features);
  model->trained_groups = vector_from_bytes<std::uint64_t>(document["trained_groups"].text());
  std::sort(model->trained_groups.begin(), model->trained_groups.end());
  for (const Document& example : document["examples"].items())
    model->examples.push_back(bind_problem(*model->spec, example.record()));
  model->provenance = document["provenance"].members();
  return model;
}

}  // namespace

std::string encode_model(const Model& model) {
  Document::Array devices;
  for (std::size_t i = 0; i < model.devices.size(); ++i) {
    devices.push_back(
        Document::table({{"device", to_document(model.devices[i])}, {"winners", encode_winners(model.winners[i])}}));
    if (i < model.leaders.size() && !model.leaders[i].empty())
      devices.back().set("leaders", encode_winners(model.leaders[i]));
  }
  Document::Array examples;
  for (const Problem& problem : model.examples) examples.emplace_back(to_record(*model.spec, problem));
  Document document = Document::table({{"spec", model.spec->document},
                                       {"devices", devices},
                                       {"configurations", encode_configurations(model)},
                                       {"default_is_sound", model.default_is_sound},
                                       {"encoding", to_document(model.encoding)},
                                       {"weights", to_document(model.weights)},
                                       {"search", to_document(model.search)},
                                       {"shortlists", to_document(model.shortlists)},
                                       {"trained_groups", bytes_of(model.trained_groups)},
                                       {"examples", examples},
                                       {"provenance", model.provenance}});
  if (!model.vendor.name.empty()) document.set("vendor", to_document(model.vendor));
  return model_seal.around(document);
}

std::shared_ptr<Model> decode_model(std::string_view bytes, const std::string& origin) {
  std::shared_ptr<Model> model;
  model_seal.open(bytes, origin, [&](const Document& document) { model = from_document(document); });
  return model;
}

std::shared_ptr<Model> read_model(const std::filesystem::path& path) {
  return decode_model(read_file(path, max_model_bytes), path.string());
}

}  // namespace foretune
