file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(train|covering|fit_decoder|learn_with.*)\\.cpp$")
foretune_library(model_data ${sources})
# These are loops over all weights, which GCC leaves scalar otherwise.
set_source_files_properties(optimiser.cpp matrices.cpp descent.cpp gaussian_process.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")
target_link_libraries(foretune_model_data PUBLIC foretune::predictor Threads::Threads)
if(NOT FORETUNE_TRAINER)
  return()
endif()

# It also needs model_torch, which a wheel compiles later.
foretune_library(model train.cpp covering.cpp fit_decoder.cpp learn_with_scorer.cpp learn_without_scorer.cpp)
target_link_libraries(foretune_model PUBLIC foretune_inner foretune::model_data)
if(SKBUILD)
  return()
endif()

# LibTorch's headers bring their own fmt, so only the sources in torch/ see them, and those do not use fmt.
include(LibTorch)
set(FORETUNE_TORCH_LIBRARIES ${FORETUNE_TORCH_LIBRARIES} PARENT_SCOPE)
file(GLOB sources CONFIGURE_DEPENDS torch/*.cpp)
foretune_library(model_torch ${sources})
target_compile_options(foretune_model_torch PRIVATE -O1)
target_compile_definitions(foretune_model_torch PRIVATE "FORETUNE_TORCH_LIBRARIES=\"${FORETUNE_TORCH_LIBRARIES}\"")
target_link_libraries(foretune_model_torch PUBLIC foretune::predictor PRIVATE foretune::model_data foretune_deps::torch ${CMAKE_DL_LIBS})
