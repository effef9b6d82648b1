file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
foretune_library(collector ${sources})
foretune_embed(foretune_collector collector_files collector/gpu/harness.cu collector/gpu/harness_types.cuh)
target_link_libraries(foretune_collector
  PUBLIC foretune::kernels foretune::datasets foretune_deps::cuda Threads::Threads
  PRIVATE foretune::model_data foretune_deps::cupti)
