# What all of the project's targets have in common.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  # -O3 takes much longer to compile and gains nothing here.
  string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

set(FORETUNE_ONLY_C_FUNCTIONS LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/c_functions.map LINKER:--gc-sections)

function(foretune_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
  if(FORETUNE_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-maybe-uninitialized) # false alarms in libstdc++
    if(CMAKE_UNITY_BUILD)
      target_compile_options(${target} PRIVATE -Wno-subobject-linkage) # it takes included sources for headers
    endif()
  endif()
endfunction()

# foretune_library(name source...) makes foretune_<name>, also known as foretune::<name>.
function(foretune_library name)
  add_library(foretune_${name} STATIC ${ARGN})
  add_library(foretune::${name} ALIAS foretune_${name})
  foretune_configure(foretune_${name})
  set_target_properties(foretune_${name} PROPERTIES EXPORT_NAME ${name})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(foretune_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  endif()
endfunction()

function(foretune_program name)
  add_executable(${name} ${ARGN})
  foretune_configure(${name})
endfunction()

# Builds files into `target`, which defines `std::span<const foretune::EmbeddedFile> foretune::<function>()`.
# Paths are relative to the project's root.
function(foretune_embed target function)
  set(assembly "")
  set(declarations "")
  set(entries "")
  set(paths "")
  foreach(file IN LISTS ARGN)
    string(MAKE_C_IDENTIFIER "foretune_${file}" symbol)
    list(APPEND paths ${PROJECT_SOURCE_DIR}/${file})
    string(APPEND assembly "${symbol}: .incbin \"${PROJECT_SOURCE_DIR}/${file}\"\n${symbol}_end:\n")
    string(APPEND declarations "extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND entries "      {\"${file}\", {${symbol}, ${symbol}_end}},\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.cpp.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}" COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${source})
endfunction()
