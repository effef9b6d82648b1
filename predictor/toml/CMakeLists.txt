# Both libraries are headers only, so a program that links the installed foretune::kernels needs neither.
foretune_library(spec_reader read_spec.cpp shared_parts.cpp unicode.cpp)
target_link_libraries(foretune_spec_reader PUBLIC foretune::predictor
  PRIVATE $<BUILD_INTERFACE:foretune_deps::toml> $<BUILD_INTERFACE:foretune_deps::rapidjson>)
