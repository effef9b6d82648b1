foretune_library(spec_reader read_spec.cpp)
target_link_libraries(foretune_spec_reader PUBLIC foretune::predictor PRIVATE $<BUILD_INTERFACE:foretune_deps::toml>)
