# Finds the libraries: first among those that scripts/setup put into .deps, then the system's.

set(deps ${PROJECT_SOURCE_DIR}/.deps)
if(DEFINED ENV{FORETUNE_DEPS})
  set(deps $ENV{FORETUNE_DEPS})
endif()
set(FORETUNE_DEPS ${deps} CACHE PATH "Where scripts/setup installs what is missing")
if(FORETUNE_INSTALL_DEPENDENCIES)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env FORETUNE_DEPS=${FORETUNE_DEPS} CXX=${CMAKE_CXX_COMPILER}
                          ${PROJECT_SOURCE_DIR}/scripts/setup --libraries-only COMMAND_ERROR_IS_FATAL ANY)
endif()
list(APPEND CMAKE_PREFIX_PATH ${FORETUNE_DEPS}/libraries)

# foretune_headers(name header [hint...]) makes the target foretune_deps::<name> for a library used by its headers.
function(foretune_headers name header)
  find_path(FORETUNE_${name}_INCLUDE ${header} HINTS ${ARGN})
  if(NOT FORETUNE_${name}_INCLUDE)
    message(FATAL_ERROR "${header} was not found. scripts/setup installs what is missing.")
  endif()
  add_library(foretune_deps::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(foretune_deps::${name} INTERFACE ${FORETUNE_${name}_INCLUDE})
endfunction()

# The same, for one that is linked too. `libraries` lists its possible file names. A copy that another package
# brought into .deps is the one that gets loaded, so it is the one to link.
function(foretune_linked name header libraries)
  foretune_headers(${name} ${header} ${ARGN})
  find_library(FORETUNE_${name}_LIBRARY NAMES ${libraries} NAMES_PER_DIR HINTS ${FORETUNE_${name}_INCLUDE}/../lib)
  if(NOT FORETUNE_${name}_LIBRARY)
    message(FATAL_ERROR "The library ${name} was not found. scripts/setup installs what is missing.")
  endif()
  target_link_libraries(foretune_deps::${name} INTERFACE ${FORETUNE_${name}_LIBRARY})
endfunction()

find_package(Threads REQUIRED)
foretune_headers(toml toml++/toml.h)
foretune_headers(rapidjson rapidjson/encodedstream.h)

# Only CUDA's headers are needed to build: the driver, NVRTC and CUPTI are opened when first used.
find_program(FORETUNE_NVCC nvcc)
if(FORETUNE_NVCC)
  file(REAL_PATH ${FORETUNE_NVCC} nvcc_path)
  cmake_path(GET nvcc_path PARENT_PATH nvcc_folder)
  cmake_path(GET nvcc_folder PARENT_PATH nvcc_root)
endif()
set(FORETUNE_CUDA_ROOTS
    ${CUDAToolkit_ROOT} ${FORETUNE_DEPS}/cuda/targets/${CMAKE_SYSTEM_PROCESSOR}-linux ${FORETUNE_DEPS}/cuda/targets/sbsa-linux
    ${FORETUNE_DEPS}/cuda/nvidia/cu13 $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${nvcc_root} /usr/local/cuda)
list(TRANSFORM FORETUNE_CUDA_ROOTS APPEND /include OUTPUT_VARIABLE cuda_includes)
foretune_headers(cuda cuda.h ${cuda_includes})
foretune_headers(nvrtc nvrtc.h ${cuda_includes})
cmake_path(GET FORETUNE_nvrtc_INCLUDE PARENT_PATH FORETUNE_CUDA_ROOT)
file(STRINGS ${FORETUNE_cuda_INCLUDE}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
if(cuda_version LESS 12000)
  message(FATAL_ERROR "foretune needs CUDA 12 or 13, and ${FORETUNE_cuda_INCLUDE} is older. Set CUDAToolkit_ROOT.")
endif()

if(FORETUNE_TOOLS)
  find_package(fmt 9 REQUIRED)
  foretune_headers(cupti cupti_activity.h ${cuda_includes} ${FORETUNE_CUDA_ROOT}/extras/CUPTI/include)
  foretune_headers(json nlohmann/json.hpp)
  foretune_headers(cli11 CLI/CLI.hpp)
  foretune_linked(sqlite sqlite3.h "sqlite3;libsqlite3.so.0")
  foretune_linked(zstd zstd.h zstd)
  foretune_linked(zlib zlib.h "z;libz.so.1")
  foretune_linked(lzma lzma.h "lzma;liblzma.so.5")
  foretune_linked(bzip2 bzlib.h "bz2;libbz2.so.1.0")
  foretune_headers(spirit boost/spirit/home/x3.hpp)
  # The shared libarchive needs libxml2 and ICU, which would double the wheel. The static one adds only what is called.
  foretune_linked(archive archive.h "libarchive.a;archive")
  target_link_libraries(foretune_deps::archive INTERFACE foretune_deps::zstd foretune_deps::zlib foretune_deps::lzma foretune_deps::bzip2)
endif()
