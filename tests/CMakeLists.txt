find_package(Catch2 3 QUIET)
if(NOT Catch2_FOUND)
  include(FetchContent)
  FetchContent_Declare(Catch2 GIT_REPOSITORY https://github.com/catchorg/Catch2.git GIT_TAG v3.4.0 GIT_SHALLOW ON)
  FetchContent_MakeAvailable(Catch2)
  list(APPEND CMAKE_MODULE_PATH ${catch2_SOURCE_DIR}/extras)
endif()
include(Catch)

if(NOT FORETUNE_TOOLS)
  file(GLOB sources CONFIGURE_DEPENDS predictor/*.cpp)
  foretune_program(foretune-predictor-tests ${sources} support/testing.cpp support/toy_model.cpp
                   ../model/fit_encoding.cpp ../model/initial_weights.cpp)
  target_compile_options(foretune-predictor-tests PRIVATE -O0)
  target_compile_definitions(foretune-predictor-tests PRIVATE "FORETUNE_SOURCE=\"${PROJECT_SOURCE_DIR}\"")
  target_link_libraries(foretune-predictor-tests PRIVATE foretune::spec_reader Threads::Threads Catch2::Catch2WithMain)
  add_test(NAME predictor COMMAND foretune-predictor-tests)
  return()
endif()

# Loading LibTorch takes time, which every other test would pay.
foretune_program(foretune-torch-tests model/torch_gradient.cpp)
target_compile_options(foretune-torch-tests PRIVATE -O0)
target_link_libraries(foretune-torch-tests PRIVATE foretune::model_torch foretune::model_data foretune_inner Catch2::Catch2WithMain)
add_test(NAME libtorch COMMAND foretune-torch-tests)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/torch_gradient\\.cpp$")
foretune_program(foretune-tests ${sources})
target_compile_options(foretune-tests PRIVATE -O0) # the work is in the libraries, and this compiles much faster
# Compiling sources in groups is faster, but hides a missing include. The wheel's test compiles the others one by one.
option(FORETUNE_GROUP_TESTS "Compile the tests in groups" OFF)
set_target_properties(foretune-tests PROPERTIES UNITY_BUILD ${FORETUNE_GROUP_TESTS})
target_precompile_headers(foretune-tests PRIVATE support/testing.hpp)
target_compile_definitions(foretune-tests PRIVATE "FORETUNE_SOURCE=\"${PROJECT_SOURCE_DIR}\"")
target_link_libraries(foretune-tests PRIVATE foretune_inner foretune::model_data Catch2::Catch2WithMain)
add_dependencies(foretune-tests foretune foretune-train)

# Tests that use the GPU run one at a time, because some of them measure.
set(properties SKIP_RETURN_CODE 4 TIMEOUT 900 ENVIRONMENT FORETUNE_CACHE=${PROJECT_BINARY_DIR}/cache)
catch_discover_tests(foretune-tests TEST_SPEC "~[gpu]" PROPERTIES ${properties})
catch_discover_tests(foretune-tests TEST_SPEC "[gpu]" PROPERTIES ${properties} LABELS gpu RUN_SERIAL ON)

# With it, tests/python/test_routes.py follows a convolution from its offer to its launch on a machine with no GPU.
add_library(foretune-idle-driver MODULE python/driver/driver.cpp python/driver/idle.cpp)
foretune_configure(foretune-idle-driver)
target_link_libraries(foretune-idle-driver PRIVATE foretune::predictor foretune_deps::cuda)
set_target_properties(foretune-idle-driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 UNITY_BUILD OFF
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/idle-driver)
