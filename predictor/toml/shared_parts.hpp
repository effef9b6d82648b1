// `extends`: a spec takes tables from other files.
#pragma once

#include <functional>

#include "predictor/base/document.hpp"

namespace foretune {

/// The spec with its parts merged in, and no `extends`. `read` gives a part by its name, with its own parts merged.
Document with_shared_parts(const Document& spec, const std::function<Document(const Document& name)>& read);

}  // namespace foretune
