# Finds LibTorch by its files. Its own CMake package is not used: that of a CUDA build insists on a CUDA compiler,
# and would link the CUDA half, which the trainer opens only when asked to.

set(FORETUNE_TORCH_ROOT "$ENV{LIBTORCH}" CACHE PATH "LibTorch's folder, or that of Python's torch package")
set(torch_roots ${FORETUNE_TORCH_ROOT} ${FORETUNE_DEPS}/torch ${FORETUNE_DEPS}/wheels/torch)
find_library(FORETUNE_torch_LIBRARY torch_cpu HINTS ${torch_roots} PATH_SUFFIXES lib)
if(NOT FORETUNE_torch_LIBRARY)
  execute_process(
    COMMAND python3 -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE python_torch OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_library(FORETUNE_torch_LIBRARY torch_cpu HINTS ${python_torch} PATH_SUFFIXES lib)
endif()
if(NOT FORETUNE_torch_LIBRARY)
  message(FATAL_ERROR "LibTorch was not found. Run scripts/setup, or set FORETUNE_TORCH_ROOT, or FORETUNE_TRAINER=OFF.")
endif()

cmake_path(GET FORETUNE_torch_LIBRARY PARENT_PATH FORETUNE_TORCH_LIBRARIES)
cmake_path(GET FORETUNE_TORCH_LIBRARIES PARENT_PATH torch_root)
find_library(FORETUNE_c10_LIBRARY c10 HINTS ${FORETUNE_TORCH_LIBRARIES} REQUIRED)
find_path(FORETUNE_torch_INCLUDE ATen/ATen.h HINTS ${torch_root}/include REQUIRED)

add_library(foretune_deps::torch INTERFACE IMPORTED GLOBAL)
target_include_directories(foretune_deps::torch INTERFACE ${FORETUNE_torch_INCLUDE} ${FORETUNE_torch_INCLUDE}/torch/csrc/api/include)
target_link_libraries(foretune_deps::torch INTERFACE ${FORETUNE_torch_LIBRARY} ${FORETUNE_c10_LIBRARY})
# conda-forge's build needs the newer libstdc++ that lies beside it.
target_link_directories(foretune_deps::torch INTERFACE ${FORETUNE_TORCH_LIBRARIES})
