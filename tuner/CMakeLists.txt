# One shared library holds the tuner and all that it rests on, so a program that links it needs nothing else, and the
# command, the trainer, the benchmark and Python share one copy of the kernels and their models.
file(GLOB sources CONFIGURE_DEPENDS *.cpp drafts/*.cpp report/*.cpp)
add_library(foretune_tuner SHARED ${sources})
add_library(foretune::tuner ALIAS foretune_tuner)
foretune_configure(foretune_tuner)
set_target_properties(foretune_tuner PROPERTIES OUTPUT_NAME foretune-tuner EXPORT_NAME tuner
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
foreach(part predictor spec_reader kernels datasets model_data collector)
  target_sources(foretune_tuner PRIVATE $<TARGET_OBJECTS:foretune_${part}>)
  target_link_libraries(foretune_tuner PRIVATE $<BUILD_INTERFACE:foretune::${part}>)
endforeach()
foreach(folder IN LISTS FORETUNE_PUBLIC_HEADERS)
  target_include_directories(foretune_tuner PUBLIC $<BUILD_INTERFACE:${folder}>)
endforeach()
target_link_options(foretune_tuner PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined)

# The same library, for the project's own code, which also includes its inner headers.
add_library(foretune_inner INTERFACE)
target_link_libraries(foretune_inner INTERFACE foretune::tuner foretune_deps::cuda fmt::fmt Threads::Threads)
