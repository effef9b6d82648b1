file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
foretune_library(datasets ${sources})
set_source_files_properties(shipped.cpp PROPERTIES COMPILE_DEFINITIONS "FORETUNE_SHIPPED=\"${CMAKE_CURRENT_SOURCE_DIR}/shipped\"")
target_link_libraries(foretune_datasets
  PUBLIC foretune::predictor fmt::fmt
  PRIVATE foretune::spec_reader ${CMAKE_DL_LIBS} foretune_deps::json foretune_deps::spirit foretune_deps::sqlite foretune_deps::archive)
