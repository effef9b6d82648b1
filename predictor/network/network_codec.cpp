#include "predictor/network/network_codec.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "predictor/base/bytes.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_dimension = 1 << 20;
constexpr std::size_t max_layers = 16;

std::size_t count_of(const Document& document, std::size_t limit) {
  if (document.integer() < 0 || static_cast<std::size_t>(document.integer()) > limit)
    throw InputError("a size is out of range");
  return static_cast<std::size_t>(document.integer());
}

float float_of(const Document& document) {
  if (!(std::abs(document.real()) < 1e37)) throw InputError("a number is out of range");
  return static_cast<float>(document.real());
}

Document to_document(const Scaling& scaling) {
  return Document::Array{scaling.unit, scaling.mean, scaling.inverse_deviation};
}

Scaling scaling_from_document(const Document& document) {
  const Document::Array& items = document.items();
  if (items.size() != 3 || float_of(items[0]) <= 0) throw InputError("a scaling is malformed");
  return {float_of(items[0]), float_of(items[1]), float_of(items[2])};
}

Token token_from_document(const Document& document) {
  Token token;
  token.name = document["name"].text();
  token.kind = static_cast<Kind>(count_of(document["kind"], static_cast<std::size_t>(Kind::word)));
  token.scaling = scaling_from_document(document["scaling"]);
  for (const Document& knot : document["knots"].items()) token.knots.push_back(float_of(knot));
  for (const Document& word : document["words"].items()) token.words.push_back(word.text());
  token.min = document["min"].real();
  token.max = document["max"].real();
  return token;
}

// Weights are stored as their upper three bytes, which keeps 16 bits of precision.
constexpr std::size_t bytes_per_weight = 3;

Document to_document(const Matrix& matrix) {
  std::string bytes;
  for (const float value : matrix.values) {
    const std::uint32_t rounded = (std::bit_cast<std::uint32_t>(value) + 0x80) >> 8;
    bytes.append(reinterpret_cast<const char*>(&rounded), bytes_per_weight);
  }
  return Document::table({{"rows", matrix.rows}, {"columns", matrix.columns}, {"values", bytes}});
}

Matrix matrix_from_document(const Document& document) {
  Matrix matrix{count_of(document["rows"], max_dimension), count_of(document["columns"], max_dimension), {}};
  const std::string& bytes = document["values"].text();
  if (bytes.size() != matrix.rows * matrix.columns * bytes_per_weight) throw InputError("a matrix has the wrong size");
  matrix.values.reserve(matrix.rows * matrix.columns);
  for (std::size_t at = 0; at < bytes.size(); at += bytes_per_weight) {
    std::uint32_t upper = 0;
    std::memcpy(&upper, bytes.data() + at, bytes_per_weight);
    matrix.values.push_back(std::bit_cast<float>(upper << 8));
  }
  return matrix;
}

void expect(const Matrix& matrix, std::size_t rows, std::size_t columns) {
  if (matrix.rows != rows || matrix.columns != columns) throw InputError("the layers do not fit together");
}

std::size_t through(const Layer& layer, std::size_t inputs) {
  if (layer.outputs() == 0 || layer.outputs() % row_multiple != 0) throw InputError("a layer has an impossible width");
  expect(layer.weights, inputs, layer.outputs());
  expect(layer.bias, 1, layer.outputs());
  return layer.outputs();
}

void check_scorer(const Weights& weights, std::size_t inputs, std::size_t symbols) {
  std::size_t width = through(weights.scorer_features, inputs);
  expect(weights.scorer_symbols, symbols, width);
  for (const Layer& layer : weights.scorer_hidden) width = through(layer, width);
  expect(weights.scorer_output, 2, width);
}

Weights unchecked_weights(const Document& document) {
  Weights weights;
  weights.encoder.resize(count_of(document["encoder_layers"], max_layers));
  weights.scorer_hidden.resize(count_of(document["scorer_layers"], max_layers));
  for_each_matrix(weights, [&](const std::string& name, Matrix& matrix) {
    matrix = matrix_from_document(document["matrices"][name]);
  });
  return weights;
}

void check_shapes(const Weights& weights, const Encoding& encoding, const Symbols& symbols) {
  if (weights.encoder.empty()) throw InputError("there is no encoder");
  std::size_t context = encoding.problem_width();
  for (const Layer& layer : weights.encoder) context = through(layer, context);
  const std::size_t state = through(weights.first_state, context);
  expect(weights.symbol_gates, symbols.count, 3 * state);
  expect(weights.symbol_gates, symbols.count, through(weights.context_gates, context));
  expect(weights.symbol_gates, symbols.count, through(weights.recurrent_gates, state));
  expect(weights.symbol_outputs, symbols.count, state);
  expect(weights.symbol_biases, 1, symbols.count);
  if (weights.has_scorer()) check_scorer(weights, encoding.candidate_width(), symbols.count);
}

}  // namespace

Document to_document(const Encoding& encoding) {
  Document::Array tokens;
  for (const Token& token : encoding.tokens) {
    tokens.push_back(Document::table({{"name", token.name},
                                      {"kind", static_cast<int>(token.kind)},
                                      {"scaling", to_document(token.scaling)},
                                      {"knots", Document::array(token.knots)},
                                      {"words", Document::array(token.words)},
                                      {"min", token.min},
                                      {"max", token.max}}));
  }
  Document::Table features;
  for (const CandidateFeature& feature : encoding.candidate_features)
    features.push_back({feature.name, to_document(feature.scaling)});
  return Document::table({{"tokens", tokens}, {"devices", encoding.devices}, {"candidate_features", features}});
}

Encoding encoding_from_document(const Document& document) {
  Encoding encoding;
  for (const Document& token : document["tokens"].items()) encoding.tokens.push_back(token_from_document(token));
  encoding.devices = count_of(document["devices"], max_dimension);
  for (const auto& [name, scaling] : document["candidate_features"].members()) {
    encoding.candidate_features.push_back({name, scaling_from_document(scaling)});
  }
  return encoding;
}

Document to_document(const Weights& weights) {
  Document matrices = Document::table();
  for_each_matrix(weights,
                  [&](const std::string& name, const Matrix& matrix) { matrices.set(name, to_document(matrix)); });
  return Document::table({{"encoder_layers", weights.encoder.size()},
                          {"scorer_layers", weights.scorer_hidden.size()},
                          {"matrices", matrices}});
}

Weights weights_from_document(const Document& document, const Encoding& encoding, const Symbols& symbols) {
  Weights weights = unchecked_weights(document);
  check_shapes(weights, encoding, symbols);
  return weights;
}

Weights scorer_from_document(const Document& document, std::size_t inputs) {
  Weights weights = unchecked_weights(document);
  check_scorer(weights, inputs, 0);
  return weights;
}

Document to_document(const SearchSettings& search) {
  return Document::table({{"beam", search.beam},
                          {"margin", search.margin},
                          {"decoder_weight", search.decoder_weight},
                          {"doubt_scale", search.uncertainty_scale},
                          {"reachable_share", search.reachable_share}});
}

SearchSettings search_from_document(const Document& document) {
  SearchSettings search{count_of(document["beam"], max_beam), float_of(document["margin"]),
                        float_of(document["decoder_weight"]), true, float_of(document["doubt_scale"])};
  if (search.beam == 0 || search.margin < 0) throw InputError("the search settings leave no candidate");
  if (const Document* share = document.find("reachable_share"))
    search.reachable_share = std::clamp(float_of(*share), 0.0F, 1.0F);
  return search;
}

Document to_document(const Shortlists& shortlists) {
  ByteWriter out;
  for (const Shortlists::Vertex& vertex : shortlists.vertices) {
    out.varint(vertex.low);
    if (vertex.low != 0) {
      out.varint(vertex.feature);
      out.fixed(vertex.threshold);
      continue;
    }
    out.varint(vertex.configurations.size());
    for (const std::uint32_t position : vertex.configurations) out.varint(position);
  }
  return out.bytes();
}

Shortlists shortlists_from_document(const Document& document, std::size_t features, std::size_t configurations) {
  Shortlists shortlists;
  for (ByteReader in(document.text()); !in.done();) {
    const auto below = [&](std::size_t limit) { return static_cast<std::uint32_t>(in.index(limit)); };
    Shortlists::Vertex& vertex = shortlists.vertices.emplace_back();
    vertex.low = below(max_dimension);
    if (vertex.low != 0) {
      vertex.feature = below(features);
      vertex.threshold = in.fixed<float>();
      continue;
    }
    for (std::size_t left = in.count(); left > 0; --left) vertex.configurations.push_back(below(configurations));
  }
  for (std::size_t i = 0; i < shortlists.vertices.size(); ++i) {
    const std::size_t low = shortlists.vertices[i].low;
    if (low != 0 && (low <= i || low + 1 >= shortlists.vertices.size()))
      throw InputError("the shortlists do not form a tree");
  }
  return shortlists;
}

}  // namespace foretune
