# A built-in kernel is a folder here. Nothing lists them: docs/extending.md says what each file is taken for.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/peer_[a-z_]+\\.cpp$") # the benchmark program's, which link vendor libraries
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.toml *.cu *.cuh *.ftm)
list(FILTER embedded EXCLUDE REGEX "/peer_[a-z_]+\\.cu$") # nvcc builds these against other libraries

file(GLOB specs CONFIGURE_DEPENDS */*.toml)
include(ListHooks)
foretune_list_hooks(${CMAKE_CURRENT_BINARY_DIR}/own_hooks.cpp ${specs})

foretune_library(kernels ${sources} ${CMAKE_CURRENT_BINARY_DIR}/own_hooks.cpp)
file(GLOB headers CONFIGURE_DEPENDS */include)
foreach(folder IN LISTS headers)
  target_include_directories(foretune_kernels PUBLIC $<BUILD_INTERFACE:${folder}>)
endforeach()
foretune_embed(foretune_kernels kernel_files ${embedded})
set_source_files_properties(launch/shared_library.cpp PROPERTIES COMPILE_DEFINITIONS "FORETUNE_CUDA_ROOT=\"${FORETUNE_CUDA_ROOT}\"")
target_link_libraries(foretune_kernels
  PUBLIC foretune::predictor
  PRIVATE foretune::spec_reader Threads::Threads ${CMAKE_DL_LIBS}
          $<BUILD_INTERFACE:foretune_deps::cuda> $<BUILD_INTERFACE:foretune_deps::nvrtc>)
