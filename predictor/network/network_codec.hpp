// The network's part of a model file. The readers throw InputError for anything inconsistent.
#pragma once

#include "predictor/base/document.hpp"
#include "predictor/network/ranking.hpp"
#include "predictor/network/shortlists.hpp"

namespace foretune {

inline constexpr std::size_t max_beam = 100'000;

Document to_document(const Encoding& encoding);
Document to_document(const Weights& weights);
Document to_document(const SearchSettings& search);
Document to_document(const Shortlists& shortlists);

Encoding encoding_from_document(const Document& document);
Weights weights_from_document(const Document& document, const Encoding& encoding, const Symbols& symbols);
/// A scorer with no symbols and no decoder.
Weights scorer_from_document(const Document& document, std::size_t inputs);
SearchSettings search_from_document(const Document& document);
Shortlists shortlists_from_document(const Document& document, std::size_t features, std::size_t configurations);

}  // namespace foretune
